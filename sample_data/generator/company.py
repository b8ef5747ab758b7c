"""The invented company: its people, its gates, and how both change over six months."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Europe/London")
FIRST_DAY, LAST_DAY = date(2026, 1, 2), date(2026, 6, 30)
JONAS_MOVES_ON = date(2026, 4, 30)
MARTA_GIVES_WAY = date(2026, 5, 11)

MARTA, JONAS, PRIYA, TOM, ELENA = "Marta Lindgren", "Jonas Weller", "Priya Raman", "Tom Okoro", "Elena Duarte"
GRACE, OLIVER, NADIA, YUKI = "Grace Mbeki", "Oliver Stanek", "Nadia Haddad", "Yuki Tanabe"
HENRIK, SOFIA, DEV = "Henrik Aalto", "Sofia Marchetti", "Dev Chaudhry"

# Each person's team, the decisions a day that they have time for, and their roles.
STAFF = {
    MARTA: ("Support", 8, ["support"]),
    JONAS: ("Support", 8, ["support"]),
    PRIYA: ("Support", 12, ["support"]),
    TOM: ("Support", 12, ["support"]),
    ELENA: ("Support", 12, ["support"]),
    GRACE: ("Finance", 12, ["finance", "pricing", "privacy"]),
    OLIVER: ("Finance", 12, ["finance", "pricing"]),
    NADIA: ("Finance", 12, ["finance", "pricing"]),
    YUKI: ("Finance", 20, ["pricing"]),
    HENRIK: ("Platform", 10, ["platform"]),
    SOFIA: ("Platform", 10, ["platform", "privacy"]),
    DEV: ("Platform", 10, ["platform", "privacy"]),
}

Store = Literal["support-desk", "back-office", "it-agent"]


@dataclass(frozen=True)
class Gate:
    name: str
    store: Store
    flawed_share: float
    """The share of requests that a careful reader would push back on."""
    rotas: Mapping[date, Mapping[str, float]]
    """From each date on, the requests a working day that go to each person."""
    signatures: int = 1

    def rota(self, day: date) -> Mapping[str, float]:
        started = [start for start in self.rotas if start <= day]
        return self.rotas[max(started)] if started else {}


GATES = (
    Gate(
        "issue_refund",
        "support-desk",
        0.14,
        {
            FIRST_DAY: {MARTA: 4.8, JONAS: 4.8, PRIYA: 3.4, TOM: 3.4, ELENA: 3.4},
            date(2026, 5, 1): {MARTA: 10.0, PRIYA: 3.5, TOM: 3.5, ELENA: 3.5},
        },
    ),
    Gate("send_customer_email", "support-desk", 0, {date(2026, 3, 2): {PRIYA: 1.6, TOM: 1.6, ELENA: 1.6}}),
    Gate("change_price", "back-office", 0.17, {FIRST_DAY: {YUKI: 3.2, OLIVER: 3.2, NADIA: 3.2, GRACE: 2.4}}),
    Gate("pay_supplier", "back-office", 0.2, {FIRST_DAY: {GRACE: 0.7, OLIVER: 0.7, NADIA: 0.7}}, signatures=2),
    Gate(
        "deploy_release",
        "back-office",
        0.16,
        {
            FIRST_DAY: {HENRIK: 1.2, SOFIA: 1.0, DEV: 1.0},
            date(2026, 3, 16): {HENRIK: 1.9, SOFIA: 0.7, DEV: 0.6},
            date(2026, 4, 13): {HENRIK: 2.9, SOFIA: 0.2, DEV: 0.15},
        },
    ),
    Gate("grant_access", "it-agent", 0.22, {FIRST_DAY: {SOFIA: 0.55, DEV: 0.55, HENRIK: 0.4}}),
    Gate("delete_customer_data", "it-agent", 0.22, {FIRST_DAY: {SOFIA: 0.5, DEV: 0.5, GRACE: 0.4}}),
)


def is_overwhelmed(approver: str, day: date) -> bool:
    return approver == MARTA and day >= MARTA_GIVES_WAY
