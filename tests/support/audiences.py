"""A simulated firm whose people have names that nothing else in an output could spell."""

import random
import re
from datetime import UTC, datetime, timedelta

import polars as pl

TEAMS = {
    "Support": ["Aldous Quill", "Brisa Tolk", "Corvin Yest", "Dagny Pruitt", "Emeric Vosk", "Fenna Rusk"],
    "Finance": ["Gideon Plum", "Hestia Marl", "Ilario Zenk", "Junia Kroft", "Kasimir Oult"],
    "Platform": ["Ludovic Snell", "Mirela Thorn"],
}
GATES = {"refund": TEAMS["Support"], "pay": TEAMS["Finance"], "deploy": TEAMS["Platform"]}
GATES["invoice"] = TEAMS["Finance"]
EVERYONE = [name for names in TEAMS.values() for name in names]
HURRIED, OVERLOADED, SELF_APPROVER = "Aldous Quill", "Brisa Tolk", "Gideon Plum"
AS_OF = "2026-04-15"

ROLES = """
[access]
reviewers = ["dana", "group:compliance"]
managers = { Support = ["lee"] }
groups_header = "X-Forwarded-Groups"
"""


def names_in(text):
    """Everyone of whose name the text holds either word."""
    words = set(re.findall(r"[a-z]+", text.lower()))
    return {name for name in EVERYONE if words & set(name.lower().split())}


def write_firm(folder, settings=""):
    """January to mid-April. One person stamps, one is overloaded, one approves his own, and deploy is stamped."""
    chance, rows = random.Random(7), []
    for day in (datetime(2026, 1, 1, 9, tzinfo=UTC) + timedelta(days=number) for number in range(103)):
        for gate, people in GATES.items():
            for place, name in enumerate(people if day.weekday() < 5 else ()):
                for turn in range(9 if name == OVERLOADED else 1 if gate == "invoice" else 2):
                    hurried = name == HURRIED or gate == "deploy"
                    decided = day + timedelta(minutes=len(gate) * 61 + place + turn * 17, seconds=chance.randrange(60))
                    rows.append(
                        {
                            "request_id": f"r{len(rows)}",
                            "thread_id": f"{name} asks {len(rows)}" if day.day % 2 else f"case-{len(rows)}",
                            "gate": gate,
                            "approver": name,
                            "requester": name if name == SELF_APPROVER and day.day < 6 else GATES["deploy"][place == 0],
                            "outcome": "approved" if hurried or chance.random() > 0.2 else "rejected",
                            "requested_at": decided - timedelta(seconds=chance.randrange(300, 900)),
                            "opened_at": decided - timedelta(seconds=2 if hurried else chance.randrange(30, 90)),
                            "decided_at": decided,
                            "comment": f"Seen by {name}",
                            "shown_words": 60,
                        }
                    )
    pl.DataFrame(rows).write_csv(folder / "log.csv")
    terms = [
        {"approver": name, "role": team, "team": team, "capacity": 6} for team, names in TEAMS.items() for name in names
    ]
    pl.DataFrame(terms).write_csv(folder / "roster.csv")
    file = folder / "oversight.toml"
    file.write_text(f'roster = "roster.csv"\nsources = [{{ location = "log.csv" }}]\n{settings}', encoding="utf-8")
    return file
