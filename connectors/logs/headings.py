"""The everyday names of things in an approval log.

A role is a record column, or something that one is worked out from. Patterns match a heading without its letter case,
spacing and punctuation, and each role lists them from the surest to the least sure.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from oversight_health.connectors.record import SCHEMA

_ID = "(id|uuid|key|ref|reference|number|num|no|nr)"
_UNIT = "(in)?(ms|msec|millis|milliseconds|s|secs?|seconds|mins?|minutes|h|hrs?|hours|days)"
_CLOCK = "(date|time|datetime|dateandtime|timestamp|ts|dt)"
_CLOCK_STYLE = "(utc|gmt|local|iso|epoch|unix|unixnano)?(s|ms|us|ns|millis)?"
_DECIDED = (
    "decided|(re)?solved|reviewed|responded|answered|approved|rejected|denied|declined|granted|signed(off)?|actioned"
)


def _when(words: str) -> str:
    return f"({_CLOCK}(of)?)?({words})(at|on)?{_CLOCK}?{_CLOCK_STYLE}"


def _who(words: str) -> list[str]:
    """Patterns for a person's field, best first: an address tells people apart better than a name or a number."""
    endings = ("", "(e?mail(address)?|upn)", "(username|login|handle)", "(full|display|real)?name", "(id|uuid)")
    return [f"({words})s?(user)?{ending}" for ending in endings]


# Roles whose names are too everyday to mean much under a parent: `customer.status` is not the request's status.
_TOP_LEVEL_ONLY = ("row_id", "ticket", "status", "time", "actor", "user", "event", "reason", "description", "duration")

_PATTERNS: dict[str, list[str]] = {
    "request_id": [
        f"(approval|approvalrequest|review|reviewrequest|escalation){_ID}",
        f"(request|req){_ID}",
        f"(action|proposal|toolcall|tooluse|functioncall|call|interrupt){_ID}",
    ],
    "row_id": [f"(id|uuid|guid|key|ref|reference|(decision|correlation|task|item|issue){_ID})", "request"],
    "thread_id": [f"thread{_ID}?", f"(conversation|session|run|case|ticket|workflow){_ID}|caseconceptname|case|ticket"],
    "ticket": [f"(ticket|case|incident|issue){_ID}?"],
    "batch_id": [f"(batch|bulk){_ID}"],
    "gate": [
        "gate(name)?",
        "(tool|function|functioncall|toolcall|call)name|tool|toolkey|function|fn",
        "(proposed|requested|agent)?action(name|type|requested)?",
        "operation(name|type)?|(request|approval)type|node(name)?|form(name|id)|workflow(name)?",
    ],
    "outcome": ["(approval|review|reviewer|approver|human|final|user)?(outcome|decision|verdict)(type|value|status)?"],
    "status": [
        "(approval|review|reviewer|approver|request|human)(status|state|result|response|answer)|actiontaken",
        "(final|current)?(status|state|result|resolution|disposition|response|answer|choice|vote|approval|signoff)",
    ],
    "approved": [
        "(is|was)?(approved|accepted|allowed|granted|confirmed|authori[sz]ed|approve|allow)(yn|flag)?|doyouapprove.*"
    ],
    "rejected": ["(is|was)?(rejected|denied|declined|refused|blocked|reject|deny)(yn|flag)?"],
    "edited": ["(is|was)?edited(yn|flag)?|(args|arguments|params|parameters|action)(edited|modified|amended|changed)"],
    # Kept apart from "edited", because "modified" often means that the row changed, not the action.
    "changed": ["(is|was)?(modified|amended|changed)(yn|flag)?"],
    "expired": ["(is|was|has)?(expired|timedout)(yn|flag)?"],
    "automatic": [
        "(is|was)?(auto|automatic|automated|automatically|bot)(approved?|approval|decided|decision|resolved)?"
    ],
    "manual": ["(is|by)?(human|manual)(approved|reviewed|decision|review)?"],
    "decider_type": [
        "(decision|decider|approval|approver|reviewer|resolver|actor|decidedby)(source|mode|method|type|kind)"
    ],
    "approver": [
        *_who(
            f"({_DECIDED}|decision|approval|approvedrejected)by|approver|reviewer|decider|resolver|responder|signer"
            "|decisionmaker|human|(responding|approving|reviewing|review|decision)user"
        ),
        *_who("(checked|confirmed|authori[sz]ed)by"),
    ],
    "actor": _who("actor|by|who|operator|orgresource|performedby|changedby"),
    "user": [*_who("user"), "e?mail(address)?"],
    "assignee": _who("assignee|assignedto|assigned(approver|reviewer)|(handled|closed|completed|processed)by"),
    "requester": _who(
        "requeste?[eo]?r|(requested|submitted|raised|initiated|proposed|asked|request|proposal)by"
        "|submitter|reporter|initiator|proposer|(requesting|request)user"
    ),
    # Kept apart from "requester": it may be the AI agent, the ticket's owner or whoever saved the row.
    "owner": _who("agent|(created|triggered)by"),
    "requested_at": [
        _when("(approval|review)?requested|request|submitted|submission|asked|raised|proposed|proposal|prompted"),
        _when(
            "(request|sys)?(created?|creation)|inserted|queued|received|sent|paused|interrupted|escalated|start(ed)?"
        ),
    ],
    "opened_at": [_when("(first)?(opened|open|viewed|seen)|shown|displayed|review(start|started|opened)|pickedup")],
    "decided_at": [
        _when(f"{_DECIDED}|decision|resolution|review|response|approval|rejection|signoff"),
        _when("completed?|completion|closed|finished|end(ed)?|processed|handled"),
        _when("(last|sys|status)?(updated?|modified|changed)"),
    ],
    "time": [
        f"(event|log|action|time)?{_CLOCK}{_CLOCK_STYLE}|(occurred|logged|recorded)(at|on)|at|when|t|asctime|epoch|unixtime"
    ],
    "elapsed": [
        "(elapsed|wait|waited|waiting|turnaround|timetaken|timeto(decision|decide|approve|approval|respond|response))"
        f"(time|duration)?({_UNIT})?"
        f"|(decision|approval|response|resolution)((time|duration|latency|wait)({_UNIT})?|{_UNIT})"
        f"|{_UNIT}to(decision|decide|approve|respond)",
        "secs|seconds",
    ],
    "attention": [f"(review|reading|dwell|view)((time|duration|latency)({_UNIT})?|{_UNIT})|timeonscreen({_UNIT})?"],
    "duration": [f"(duration|latency|took|timespent)({_UNIT})?"],
    "shown": [
        "shown(text)?|(text|message|content)shown|(approval|review)?(prompt|card|question)(text)?|displayed(text)?"
    ],
    "description": ["(request|action)?(description|details|summary)|request(text|message)|preview|request"],
    "shown_words": ["shownwords|words(shown)?|wordcount"],
    "parameters": [
        "(tool|action|function|functioncall|call)?(parameters|params|args|arguments|kwargs|inputs?)(json)?",
        "(request|action)?payload(json)?",
    ],
    "policy_reason": ["(policy|escalation|request|flag|trigger)reason|policy|rule(name)?"],
    "comment": [
        "(approver|reviewer|review|decision|approval|rejection|reject|denial)s?(comments?|notes?|reason|message)",
        "comments?|notes?|remarks?|feedback|rationale",
    ],
    "reason": ["reason|justification"],
    "on_timeout": ["ontimeout|timeout(action|behaviou?r)"],
    "executed": ["(was|is)?executed|ran"],
    "executed_at": [_when("executed|execution")],
    "planted": ["(is)?(planted|spotcheck)"],
    "event": ["event(type|name|kind)?|conceptname|activity(name)?", "type|kind|detailtype", "name|msg|message|topic"],
}

_ROLES = {
    role: [re.compile(pattern) for pattern in patterns]
    for role, patterns in ({column: [column.replace("_", "")] for column in SCHEMA} | _PATTERNS).items()
    if role != "source"
}
# Parents that say nothing about their members, and members that only say how their parent is stored.
_ENVELOPE = re.compile(
    "data|payload|attributes|fields|details?|body|record|properties|context|extra|meta|metadata|status|spec|source"
    "|event|content|(review)?result"
)
_STORAGE = re.compile(r"\.(\$date|\$oid|_?seconds|value)$")


def heading_key(heading: str) -> str:
    """A heading without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold().replace("#", "no"))


@lru_cache(maxsize=4096)
def roles_of(field: str) -> dict[str, tuple[int, int]]:
    """The roles that a field's name suggests, each with its rank: the lower, the surer."""
    if len(field) > 200:
        return {}
    path = [heading_key(step) for step in _STORAGE.sub("", re.sub(r"\s*[(\[].*[)\]]$", "", field)).split(".")]
    if "requestedtoolconfirmations" in path:
        # Google ADK's requests hold `confirmed: false` as a placeholder, and its events can be exported as a table.
        return {}
    roles: dict[str, tuple[int, int]] = {}
    for depth in range(len(path)):
        in_envelope = all(map(_ENVELOPE.fullmatch, path[:depth]))
        name = "".join(path[depth:])
        # For speed: no pattern matches a digit, and most cells tried as headings have one.
        for role, patterns in _ROLES.items() if name.isalpha() else ():
            tier = next((tier for tier, pattern in enumerate(patterns) if pattern.fullmatch(name)), None)
            if tier is not None and (in_envelope or role not in _TOP_LEVEL_ONLY):
                roles.setdefault(role, (0 if in_envelope else depth, tier))
    return roles


def is_own_export(fields: Iterable[str]) -> bool:
    """Whether `oversight records` wrote a table. Its cells are already records, and are taken as they are."""
    return set(fields) >= {"record_id", "origin", "time_precision", "shown_recorded", "parameters_digest"}


def holds_arguments(field: str) -> bool:
    """Whether a field holds an action's arguments. They can have any names, so none is taken for a role."""
    return roles_of(field).get("parameters", (0, 1))[1] == 0


def heading_score(named: Iterable[str], headings: Sequence[str]) -> int:
    """How many headings are named in the settings, or suggest a role that no other has."""
    keys = {heading_key(part) for field in named for part in field.split(" + ")} - {""}
    own = {key for heading in headings if (key := heading_key(heading[:200])) in keys}
    # A row of data can repeat a word such as "approved", which is a heading too.
    others = {
        next(iter(roles))
        for heading in headings
        if heading_key(heading[:200]) not in own and (roles := roles_of(heading.strip()))
    }
    return len(own) + len(others)
