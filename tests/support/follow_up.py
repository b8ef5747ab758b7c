"""Simulated months at one gate, for following a finding through them."""

from datetime import UTC, datetime, timedelta

SOON = str(datetime.now(UTC).date() + timedelta(days=90))
