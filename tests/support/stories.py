"""Things that happen at a desk, each with the (gate, outcome, approver) of the records that it should leave."""

from tests.support.desks import APPROVE, REJECT, refunds

STORIES = {}
EXPECTED = {}


def story(*expected):
    def register(tell):
        STORIES[tell.__name__], EXPECTED[tell.__name__] = tell, sorted(expected, key=str)
        return tell

    return register


def told(records, thread_id):
    return sorted(records.filter(thread_id=thread_id).select("gate", "outcome", "approver").rows(), key=str)


@story(("refund", "rejected", "ana"))
def plain(desk):
    (pause,) = desk.start("plain")
    desk.answer(pause, False, "ana")


@story(("sign_off", "approved", "ana"))
def unnamed(desk):
    (pause,) = desk.start("unnamed")
    desk.answer(pause, "yes", "ana")


@story(("refund", "pending", None))
def pending(desk):
    desk.start("plain")


@story(("refund", "approved", "ana"), ("refund", "rejected", "ana"))
def batched(desk):
    (pause,) = desk.start("batched", refunds(10, 20))
    desk.answer(pause, {"decisions": [APPROVE, REJECT]}, "ana")


@story(("refund", "approved", "ana"), ("refund", "rejected", "ben"))
def per_call(desk):
    small, large = desk.start("per_call", refunds(10, 20))
    desk.answer(small, APPROVE, "ana")
    desk.answer(large, REJECT, "ben")


@story(("refund", "approved", "ben"))
def corrected_answer(desk):
    (pause,) = desk.start("per_call", refunds(10))
    desk.answer(pause, {"type": "perhaps"}, "ana")
    desk.answer(pause, APPROVE, "ben")


@story(("refund", "approved", "ana"), ("notify", "rejected", "ben"))
def parallel(desk):
    refund, notify = desk.start("parallel")
    desk.answer(refund, True, "ana")
    desk.answer(notify, False, "ben")


@story(("refund", "approved", "ana"), ("notify", "pending", None))
def half_answered(desk):
    refund, _ = desk.start("parallel")
    desk.answer(refund, True, "ana")


def one_after_another(desk, graph, answers, durability="sync"):
    pauses = desk.start(graph, durability=durability)
    for answer, approver in answers:
        pauses = desk.answer(pauses[0], answer, approver)


@story(("refund", "approved", "ana"), ("notify", "rejected", "ben"))
def subgraph(desk):
    one_after_another(desk, "subgraph", [(True, "ana"), (False, "ben")])


@story(("refund", "approved", "ana"), ("notify", "pending", None))
def nested(desk):
    one_after_another(desk, "nested", [(True, "ana")])


@story(("refund", "approved", "ana"), ("notify", "rejected", "ben"))
def functional(desk):
    one_after_another(desk, "functional", [(True, "ana"), (False, "ben")])


@story(("refund", "approved", "ana"), ("notify", "rejected", "ben"), ("close", "approved", "cy"))
def questions(desk):
    one_after_another(desk, "questions", [(True, "ana"), (False, "ben"), (True, "cy")])


@story(("refund", "approved", "ana"), ("notify", "pending", None))
def questions_pending(desk):
    one_after_another(desk, "questions", [(True, "ana")])


@story(("refund", "rejected", "ana"))
def double_click(desk):
    (pause,) = desk.start("plain")
    desk.answer(pause, False, "ana")
    desk.answer(pause, True, "ben")


@story(("refund", "rejected", "ana"), ("notify", "pending", None))
def double_click_before_next_gate(desk):
    (pause,) = desk.start("two_gates")
    desk.answer(pause, False, "ana")
    desk.answer(pause, True, "ben")


@story(("refund", "rejected", "ana"))
def saved_on_exit(desk):
    one_after_another(desk, "plain", [(False, "ana")], "exit")


@story(("refund", "approved", "ana"), ("notify", "rejected", "ben"))
def subgraph_saved_on_exit(desk):
    one_after_another(desk, "subgraph", [(True, "ana"), (False, "ben")], "exit")


@story(("refund", "approved", "ana"))
def failed_after_answer(desk):
    one_after_another(desk, "failing", [(True, "ana")])


@story(("refund", "rejected", "ana"))
def failure_handled(desk):
    one_after_another(desk, "handled", [(False, "ana")])


@story(("refund", "rejected", "ana"), ("notify", "rejected", "ben"))
def bare_answers_handed_back(desk):
    desk.start("handed_back")
    desk.command("ana", resume=False)
    desk.command("ben", resume=False)


@story(("refund", "abandoned", None), ("refund", "approved", "ana"))
def replaced(desk):
    desk.start("plain")
    one_after_another(desk, "plain", [(True, "ana")])


@story(("refund", "bypassed", None))
def stepped_over(desk):
    desk.start("plain")
    desk.update({"received": ["skipped"]}, as_node="gate")
    desk.command("rui")


@story(("refund", "bypassed", None))
def jumped_over(desk):
    desk.start("plain")
    desk.command("rui", goto="pay")


@story(("refund", "approved", "ana"), ("notify", "rejected", "ben"))
def bare_answers(desk):
    desk.start("two_gates")
    desk.command("ana", resume=True)
    desk.command("ben", resume=False)
    desk.command("cy", resume=True)


@story(("refund", "approved", "ana"), ("notify", "rejected", "ben"))
def bare_answers_in_subgraph(desk):
    desk.start("subgraph")
    desk.command("ana", resume=True)
    desk.command("ben", resume=False)


@story(("refund", "edited", "ana"))
def edited_while_waiting(desk):
    desk.start("plain")
    desk.update({"amount": 50})
    desk.command("ana", resume=True)
