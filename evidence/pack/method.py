"""The method and its limits, in the words of the report."""

from oversight_health.analytics.gates.tells import TELLS
from oversight_health.analytics.presentation.cells import Column, Table
from oversight_health.analytics.presentation.words import WHAT_A_GATE_IS

_TERMS = {
    "Gate": WHAT_A_GATE_IS,
    "Decision": "A person's answer to a request that needed their approval. Automatic answers, planted requests "
    "and questions that the agent chose to ask are not decisions.",
    "Push-back": "A decision that edits, rejects or replies to a request, instead of approving it unchanged.",
    "Wait": "The time from request to decision, including time in the queue.",
    **{kind.title: kind.method for kind in TELLS.values()},
    "Likely range": "Where the true figure probably lies, allowing for chance. It narrows as decisions add up.",
    "Alert": "A control failed, answers came too fast to be a person's, or decisions were too fast and "
    "push-back was rare.",
    "Watch": "One warning sign, which may well have an innocent cause.",
    "No signs found": "Nothing was flagged, and the records show push-back or time spent reading. It does not mean "
    "that the decisions were right.",
    "Not enough data": "The records can neither show a problem nor rule one out. It is not a pass.",
}

METHOD = Table("Terms and measures", [Column("Term", 1.8), Column("Meaning", 7.2)], list(_TERMS.items()))

LIMITS = Table(
    "Limits",
    [Column("Limit", 1.8), Column("What follows", 7.2)],
    [
        (
            "Records, not minds",
            "A finding says that the records cannot show a request was read. It does not prove that it was not. "
            "Someone who reads several requests elsewhere and then answers them in a row leaves the same trace.",
        ),
        (
            "What can be missed",
            "Rubber-stamping is hard to see where nearly every request deserves approval, where requests are very "
            "short, or where someone pauses before each click. A long wait clears nobody.",
        ),
        (
            "Comparing people",
            "Colleagues at a gate are assumed to see similar requests. A second signer, or someone given the easy "
            "cases, will look lenient. An account named as a role or a group is not judged, but a shared one "
            "with a person's name cannot be recognised.",
        ),
        (
            "Tested on simulations",
            "The rules were tested on simulated approvers. Their error rates on real people are not known.",
        ),
        (
            "Only what was recorded",
            "A tool call that the sources do not show, or a record deleted before it was read, leaves nothing to "
            "measure. Nor does what an agent does without calling a tool.",
        ),
        (
            "Quality of decisions",
            "Timing shows haste, never attention. Only a second review or a planted request shows whether bad requests "
            "are caught, and a second reviewer can be wrong too.",
        ),
    ],
)
