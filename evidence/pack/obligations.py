"""Which measurement speaks to which obligation. It points to evidence, and never says that a duty was met."""

from oversight_health.analytics.presentation.cells import Column, Table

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
