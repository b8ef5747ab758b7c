"""Plotly figures. Each is given aggregates, never records."""
