"""The report's fixed tables: its terms, its limits, and which measurement speaks to which obligation."""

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

CAUTION = (
    "This table shows a reviewer where to look. It is not legal advice, and no figure here shows compliance with any "
    "law or standard. The duties are paraphrased, and no lawyer has reviewed them. Those of the EU AI Act bind "
    "high-risk systems only, and follow the 2024 wording of Regulation (EU) 2024/1689: check later amendments, and the "
    "dates from which they apply."
)

_TEXT = "Against the text"
_SECOND_HAND = "Not against the text: only as others quote it"

_ROWS = [
    (
        "EU AI Act, Article 12(1) and (2)",
        "The system can record events by itself, in enough detail to notice risks and to monitor it.",
        "Which fields the records hold (Evidence readiness); rows read and skipped (Completeness).",
        _TEXT,
    ),
    (
        "EU AI Act, Article 14(1) and (4)(a)",
        "People can oversee the system effectively, understand it, and notice when it misbehaves.",
        "Review time against the length of requests (Gates) and over the months (Trends); spot checks (Controls).",
        _TEXT,
    ),
    (
        "EU AI Act, Article 14(4)(b)",
        "Those who oversee it can stay aware of the pull to trust its output by habit.",
        "Approval rate, decisions too fast to read, and slow reviews (Gates, Approvers).",
        _TEXT,
    ),
    (
        "EU AI Act, Article 14(4)(d) and (e)",
        "They can disregard or overrule an output, and stop the system.",
        "Push-back (Approvers); refused actions that ran, skipped gates and timeouts (Controls).",
        _TEXT,
    ),
    (
        "EU AI Act, Article 14(5)",
        "For remote biometric identification only, two people confirm a result separately.",
        "Actions that ran with too few signatures (Controls).",
        _TEXT,
    ),
    (
        "EU AI Act, Article 26(2)",
        "The deployer puts oversight in the hands of competent, trained people with authority and support.",
        "Workload (Approvers); the top approver's share (Gates); approvals without the required role (Controls). "
        "Competence and training are not measured.",
        _TEXT,
    ),
    (
        "EU AI Act, Article 26(5)",
        "The deployer monitors the system in use, and acts when it sees a risk.",
        "Dated findings with their reviews (Findings); the monthly sign-off (Sign-off). Notifications are not tracked.",
        _TEXT,
    ),
    (
        "EU AI Act, Article 26(6)",
        "The deployer keeps its logs for at least six months, unless other law provides otherwise.",
        "The oldest record (Completeness); months without decisions (Trends).",
        _TEXT,
    ),
    (
        "GDPR, Article 22, with the guidelines WP251",
        "A token human step does not stop a significant decision from being solely automated.",
        "Push-back and review time (Gates); automatic answers beside those of people (Controls).",
        _SECOND_HAND,
    ),
    (
        "NIST AI RMF, GOVERN 3.2",
        "Policy says who has which part in overseeing an AI system.",
        "What each gate demands (Completeness), checked against the roster (Controls).",
        "Against the Playbook's text",
    ),
    (
        "NIST AI RMF, MAP 3.5",
        "The way people oversee the system is defined, assessed and documented.",
        "This report, with its thresholds (Completeness) and method (Method and limits).",
        "Against the Playbook's text",
    ),
    (
        "NIST AI RMF, MEASURE 2.8",
        "Risks to transparency and accountability are examined and documented.",
        "Counts of push-back and escalations (Controls); the records in the workbook.",
        "Against the Playbook's text; its advice on overrides only as quoted",
    ),
    (
        "ISO/IEC 42001, A.6.2.6, A.6.2.8 and A.9.2",
        "Controls on operation and monitoring, on event logs, and on responsible use.",
        "Monthly figures (Trends); what the logs hold (Evidence readiness); reviews (Findings, Sign-off).",
        "Not against the text: only the controls' titles, as others quote them",
    ),
]

OBLIGATIONS = Table(
    "Obligations",
    [
        Column("Provision", 1.7),
        Column("What it asks", 3),
        Column("Evidence offered, and where", 3.3),
        Column("Paraphrase checked", 1.7),
    ],
    _ROWS,
)
