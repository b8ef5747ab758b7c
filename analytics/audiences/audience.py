"""Who an output is for, and the settings that say so."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from oversight_health.connectors.source_settings import Section

Role = Literal["viewer", "manager", "reviewer"]

# Where teams stand in for people, a verdict on a shorter stretch would be one on whoever was on duty.
FEWEST_TEAM_DAYS = 28

_GROUP = "group:"


@dataclass(frozen=True)
class Audience:
    role: Role = "reviewer"
    teams: frozenset[str] = frozenset()
    """A manager's own."""
    minimum_group: int | None = None
    """Set where nobody may see an individual: the fewest people that a figure can be about."""

    @property
    def sees_everything(self) -> bool:
        return self.role == "reviewer" and self.minimum_group is None

    @property
    def sees_people(self) -> bool:
        return self.role != "viewer" and self.minimum_group is None


class AccessSettings(Section):
    """The `[access]` table. Each entry is a name from the proxy's header, or `group:` and one of its groups."""

    reviewers: list[str] = []
    managers: dict[str, list[str]] = {}
    """By the team's name in the roster."""
    groups_header: str | None = None
    """It has no default, since a header that the proxy does not overwrite is the visitor's to choose."""

    def role_of(self, user: str, groups: Iterable[str]) -> tuple[Role, frozenset[str]]:
        """A visitor's role, and the teams that they manage."""
        held = {_GROUP + group.strip().lower() for group in groups}
        # Nobody joins a group by signing up under its name.
        held |= {name for name in [user.strip().lower()] if name and not name.startswith(_GROUP)}

        def lists_them(entries: list[str]) -> bool:
            return any(entry.strip().lower() in held for entry in entries)

        if lists_them(self.reviewers):
            return "reviewer", frozenset()
        teams = frozenset(team for team, managers in self.managers.items() if lists_them(managers))
        return "manager" if teams else "viewer", teams


class AudienceSettings(Section):
    people: Literal["individuals", "teams"] = "individuals"
    minimum_group: int = Field(5, ge=2)
    access: AccessSettings = AccessSettings()

    @property
    def audience(self) -> Audience:
        """The most that anyone may see."""
        return Audience(minimum_group=self.minimum_group if self.people == "teams" else None)
