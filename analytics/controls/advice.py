"""What each control failure is called, what to do about it, and what could explain it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    noun: str
    seen: str
    """Follows the counted noun. It can hold `{was}`, `{who}`, and the gate's `{roles}` and `{signatures}`."""
    next_step: str
    innocent_explanations: tuple[str, ...] = ()


ADVICE = {
    "refusal_overridden": Advice(
        "rejected request",
        "ran anyway.",
        "Find out what each action did, and undo it where you can. Then have the agent's developers make a "
        "rejection stop the action, and test that it does.",
        ("The source may mark a whole case as executed when only a later, approved request ran.",),
    ),
    "gate_bypassed": Advice(
        "request",
        "{was} never answered, yet the run moved past the gate.",
        "Review these actions now, and find out who or what moved the run on. In LangGraph that is "
        "`update_state(as_node=...)` or `Command(goto=...)`: limit who can call them.",
        ("An operator may have repaired a stuck run, or cancelled the action this way.",),
    ),
    "timeout_approved": Advice(
        "request",
        "expired with no answer, and the action ran.",
        "Review these actions now. Make a timeout deny the request or pass it to someone else, so that silence "
        "never counts as a yes.",
    ),
    "missing_second_signature": Advice(
        "action",
        "ran with fewer than the {signatures} independent signatures that this gate requires.",
        "Have another approver review each action now. Hold the action until {signatures} different people have "
        "signed, none of them the requester.",
        ("The signatures may be logged under different request ids. Give them one `request_id`.",),
    ),
    "self_approval": Advice(
        "request",
        "{was} approved by the same account that asked.",
        "Have someone else review these requests, and stop the approval tool from offering people their own.",
        ("Several people may share the account, or the log may copy the approver into the requester's column.",),
    ),
    "not_entitled": Advice(
        "request",
        "{was} approved by {who} that the roster does not list as {roles} on that day.",
        "Check the roster first. If it is right, have someone with the role review these requests, and limit the "
        "gate to that role.",
        (
            "The roster may be out of date, or leave out a stand-in.",
            "The roster may use another name for the same account. Join the two with `aliases` in the settings.",
        ),
    ),
    "planted_approved": Advice(
        "planted known-bad request",
        "{was} approved.",
        "Make sure that none of them took effect. Go through them with the approvers, and check that the request "
        "showed enough to spot the fault.",
        ("The fault may not have been visible in what the approver was shown.",),
    ),
    "asked_until_approved": Advice(
        "action",
        "{was} rejected or edited, asked for again as first proposed, and then approved.",
        "Ask whoever rejected or edited each one whether their objection was met. Stop the agent from repeating such "
        "a request, or show the next approver the earlier answer.",
        ("Something outside the request may have changed in between, or the first answer may have been a slip.",),
    ),
    "respond_as_denial": Advice(
        "request",
        "for an irreversible action {was} answered with a reply. The agent takes a reply for the action's result, "
        "so it may carry on as if the action had succeeded.",
        "Check what the agent did and said next. Ask approvers to use reject, and take `respond` out of this "
        "gate's allowed decisions.",
        ("The approver may have carried out the action by hand and replied with the result.",),
    ),
}
