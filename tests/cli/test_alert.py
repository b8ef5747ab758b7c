import json
import logging
import re
import subprocess
import time
from datetime import timedelta
from pathlib import Path
from threading import Event

import polars as pl
import pytest
import requests
from apprise import NotifyBase
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.slack import NotifySlack

from oversight_health.evidence.alerts import destinations
from tests.support.command import OVERSIGHT
from tests.support.follow_up import SOON
from tests.support.postgres import free_port
from tests.support.receivers import TOKEN, mailbox, webhook
from tests.support.records import at

# Apprise's mail plugin imports this module on the Python versions that still have it.
pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")

END_OF_MARCH, END_OF_APRIL = "2026-03-31T12:00", "2026-04-30T12:00"
DASHBOARD = "https://oversight.example.com/team_a"
CONCENTRATION, SELF_APPROVAL = "One person decides most requests", "Approved by its own requester"
TEAM = ["Ana", "Ben", "Cy"]
MARKUP = "<!channel> <at>Ben</at> @everyone\n[x](https://evil.example) *b* <b>www.evil.example</b>"


def month(first, approvers=TEAM, count=120, gate="refund", seconds=90, rejected_every=5):
    """Careful decisions, spread over 29 days."""
    return [
        {
            "record_id": f"{first}-{number}",
            "gate": gate,
            "outcome": "approved" if number % rejected_every else "rejected",
            "approver": approvers[number % len(approvers)],
            "requested_at": (asked := at(f"{first}T09:00:17") + timedelta(days=29) * number / count),
            "decided_at": asked + timedelta(seconds=seconds),
            "shown": "word " * 100,
        }
        for number in range(count)
    ]


def own_approval(day, gate="refund"):
    row = {"record_id": f"own-{day}", "gate": gate, "outcome": "approved", "decided_at": at(f"{day}T10:00")}
    return row | {"approver": "Ana", "requester": "Ana"}


MARCH, APRIL, LOPSIDED = month("2026-03-02"), month("2026-04-01"), month("2026-03-02", ["Ana"] * 8 + ["Ben"])


def write_log(*rows):
    pl.DataFrame(rows, infer_schema_length=None).write_csv("log.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")


def configure(*urls, top="", alerts=""):
    Path("oversight.toml").write_text(
        f"{top}\n[[sources]]\nlocation = 'log.csv'\n"
        f"[alerts]\nurls = {json.dumps(urls)}\ndashboard_url = '{DASHBOARD}'\n{alerts}"
    )


@pytest.fixture
def hook(oversight):
    with webhook() as server:
        configure(server.url)
        yield server


@pytest.fixture
def alert(oversight, hook):
    """Run the command, and give the text that arrived."""

    def run(as_of=END_OF_MARCH, *options):
        result = oversight("alert", "--as-of", as_of, *options)
        assert result.exit_code == 0, result.output
        return hook.take()

    return run


def test_a_finding_is_sent_once_and_so_is_its_end(alert, hook, history):
    configure(hook.url, top=f"history = '{history}'")
    write_log(*LOPSIDED, *APRIL)
    sent = alert()
    assert f"New (watch): {CONCENTRATION} (refund)\nOne person made 89% of 120 decisions." in sent
    assert sent.endswith(f"Judged: 2 Mar 2026 to 31 Mar 2026.\nDashboard: {DASHBOARD}")
    assert alert() == ""
    assert f"Resolved: {CONCENTRATION} (refund)" in alert(END_OF_APRIL)
    assert alert(END_OF_APRIL) == ""


def test_a_healthy_queue_sends_nothing(alert):
    write_log(*MARCH)
    assert alert() == ""


def test_a_watch_that_becomes_an_alert_is_sent_each_time_it_does(alert):
    quick, stamped = (month("2026-03-02", seconds=2, rejected_every=every) for every in (5, 1000))
    write_log(*quick)
    assert "New (watch)" in alert()
    for _ in range(2):
        write_log(*stamped)
        assert "Worsened (alert): Decided too fast to have been read (refund)" in alert()
        write_log(*quick)
        assert "too fast" not in alert()


def test_watches_can_be_left_out(alert, hook):
    configure(hook.url, alerts="min_severity = 'alert'")
    write_log(*LOPSIDED, own_approval("2026-03-10"))
    assert re.findall(r"New \((\w+)\)", alert()) == ["alert"]


def test_new_records_under_a_control_failure_are_news_and_old_ones_are_never_called_fixed(alert):
    write_log(*MARCH, *APRIL, own_approval("2026-03-10"), own_approval("2026-03-25"))
    assert f"New (alert): {SELF_APPROVAL}" in alert("2026-03-20")
    assert "1 more record since the last message." in alert()
    assert alert("2026-04-15") == ""
    sent = alert(END_OF_APRIL)
    assert (
        f"No longer reported: {SELF_APPROVAL} (one approver, refund)\nIts records are now older than the window."
        in sent
    )
    assert "resolved" not in sent.lower()


def test_a_stale_request_is_resolved_by_an_answer(alert):
    asked = {"record_id": "slow", "gate": "refund", "requested_at": at("2026-03-03T09:00")}
    write_log(*MARCH, asked | {"outcome": "rejected", "decided_at": at("2026-03-30T09:00")})
    assert "New (watch): Requests pending too long" in alert("2026-03-25")
    assert "Resolved: Requests pending too long" in alert()


@pytest.mark.parametrize(
    "left",
    [LOPSIDED[-4:], [row | {"approver": None} for row in LOPSIDED], [row | {"gate": "payout"} for row in LOPSIDED]],
    ids=["rows", "names", "gate"],
)
def test_missing_data_resolves_nothing(alert, left):
    write_log(*LOPSIDED, own_approval("2026-03-10"))
    alert()
    write_log(*left)
    sent = alert()
    assert f"No longer reported: {CONCENTRATION} (refund)\nThere is now too little data" in sent
    assert (
        f"No longer reported: {SELF_APPROVAL} (one approver, refund)\nRecords behind it are no longer in the sources"
        in sent
    )
    assert "resolved" not in sent.lower()


def test_an_unreadable_source_is_an_alert_and_its_findings_stand(alert):
    write_log(*LOPSIDED)
    alert()
    Path("log.csv").write_text("Ana Silva,Ben\nno,approvals")
    sent = alert()
    assert sent.startswith("New (alert): Cannot be read (log")
    assert not any(word in sent for word in ("Ana", CONCENTRATION))
    assert alert() == ""
    write_log(*LOPSIDED)
    sent = alert()
    assert sent.startswith("Resolved: Cannot be read")
    assert CONCENTRATION not in sent


def test_an_unreadable_roster_is_an_alert(alert, hook):
    configure(hook.url, top="roster = 'roster.csv'")
    write_log(*MARCH)
    assert "New (alert): Cannot be read (the roster)" in alert()
    Path("roster.csv").write_text("approver,role\nAna,support\nBen,support\nCy,support")
    assert "Resolved: Cannot be read (the roster)" in alert()


def test_an_unreadable_history_is_an_alert_on_every_run(oversight, hook):
    write_log(*MARCH)
    Path("oversight-history.sqlite").write_text("damaged")
    for _ in range(2):
        assert oversight("alert").exit_code == 2
        assert hook.take().startswith("New (alert): Cannot be read (oversight-history")


def test_a_silent_source_is_an_alert_and_its_findings_stand(alert, hook):
    configure(hook.url, alerts="silent_days = 10")
    write_log(*LOPSIDED, *month("2026-06-01"))
    alert()
    assert "Source has gone silent" not in alert("2026-04-09")
    assert "It has had no approval record for 11 days." in alert("2026-04-11T12:00")
    assert CONCENTRATION not in alert("2026-05-20")
    assert "Resolved: Source has gone silent" in alert("2026-06-02")


def test_a_log_that_was_just_rotated_is_not_silent(alert, oversight):
    write_log(*MARCH)
    oversight("sync")
    write_log(MARCH[0])
    assert alert() == ""


def test_an_accepted_finding_is_quiet_until_it_has_other_records(alert, oversight):
    write_log(*MARCH, own_approval("2026-03-10"))
    finding = re.search(r"self_approval-\w+", oversight("review").stdout)[0]
    oversight("review", "accept", finding, "--until", SOON, "--reviewer", "Dana", "--note", "On call.")
    assert alert() == ""
    write_log(*MARCH, own_approval("2026-03-10"), own_approval("2026-03-25"))
    assert SELF_APPROVAL in alert()


def test_people_are_named_only_when_the_settings_allow(oversight, hook, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    write_log(*LOPSIDED, *month("2026-03-03", ["ana@example.com"], 200, seconds=2, rejected_every=1000))

    def printed(*options):
        return oversight("alert", "--dry-run", "--as-of", END_OF_MARCH, *options).stdout

    assert "(one approver)" in printed()
    assert not re.search(r"(?i)\b(ana|ben|cy)\b", printed())
    configure(hook.url, alerts="include_names = true")
    assert "(ana@example.com)" in printed()
    assert "(person-" in printed("--pseudonymise")
    assert not re.search(r"(?i)\b(ana|ben|cy)\b", printed("--pseudonymise"))


def test_turning_pseudonyms_on_brings_back_no_name_that_was_sent_before(alert, hook, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    configure(hook.url, alerts="include_names = true")
    write_log(*MARCH, own_approval("2026-03-10"))
    assert "Ana" in alert()
    sent = alert(END_OF_MARCH, "--pseudonymise")
    assert "No longer reported" in sent
    assert "Ana" not in sent


def test_a_dry_run_sends_and_stores_nothing(oversight, hook, alert, tmp_path):
    write_log(*LOPSIDED)
    printed = oversight("alert", "--dry-run", "--as-of", END_OF_MARCH).stdout
    assert (hook.take(), sorted(file.name for file in tmp_path.iterdir())) == ("", ["log.csv", "oversight.toml"])
    sent = alert()
    assert CONCENTRATION in sent
    assert sent in printed
    assert oversight("alert", "--dry-run", "--as-of", END_OF_MARCH).stdout == "Nothing new for destination 1 (json).\n"


def test_a_failing_destination_catches_up_and_holds_back_no_other(oversight, hook, caplog):
    caplog.set_level(logging.INFO)
    write_log(*LOPSIDED)
    with webhook() as flaky:
        closed = f"json://user:{TOKEN}@127.0.0.1:{free_port()}"
        configure(flaky.url, closed, f"nonsense-{TOKEN}", "${NO_SUCH_URL}", hook.url)
        flaky.statuses = [500]
        result = oversight("alert", "--as-of", END_OF_MARCH)
        assert (result.exit_code, flaky.take(), CONCENTRATION in hook.take()) == (1, "", True)
        for reason in ("HTTP status 500", "could not be reached", "not one that Apprise understands", "NO_SUCH_URL"):
            assert reason in result.stderr
        assert TOKEN not in result.output + caplog.text

        configure(hook.url, flaky.url)
        assert oversight("alert", "--as-of", END_OF_MARCH).exit_code == 0
        assert (CONCENTRATION in flaky.take(), hook.take()) == (True, "")
    assert TOKEN.encode() not in Path("oversight-history.sqlite").read_bytes()


def test_long_news_is_split_and_only_what_failed_is_sent_again(oversight, hook, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 400)
    write_log(*MARCH, *(own_approval(f"2026-03-1{number}", f"gate{number}") for number in range(6)))
    hook.statuses = [200, 503]
    assert [oversight("alert", "--as-of", END_OF_MARCH).exit_code for _ in range(2)] == [1, 0]
    assert all(len(payload["message"]) <= 400 and DASHBOARD in payload["message"] for payload in hook.payloads)
    assert sorted(re.findall(rf"{SELF_APPROVAL} \(one approver, gate(\d)", hook.take())) == list("012345")


@pytest.fixture
def rerouted(hook, monkeypatch):
    """Some services' addresses are fixed or need TLS, so every request goes to the test's own server instead."""
    send = requests.Session.request
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{hook.address}")
    monkeypatch.setattr(
        requests.Session,
        "request",
        lambda session, method, url, **options: send(session, method, f"http://{hook.address}", **options),
    )
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)


def exit_codes(oversight, runs):
    return [oversight("alert", "--as-of", END_OF_MARCH).exit_code for _ in range(runs)]


def many_failures(count=12):
    return [own_approval(f"2026-03-{10 + number}", f"gate{number:02d}" + "x" * 7 * number) for number in range(count)]


def gates_told(text):
    return sorted(int(number) for number in re.findall(r"requester \(\w+ ?\w*, gate(\d\d)", text))


@pytest.mark.parametrize("names", ["false", "true"])
@pytest.mark.parametrize(
    ("url", "text_of", "limit"),
    [
        (f"discord://{'1' * 18}/{'t' * 64}", lambda payload: payload["content"], 2000),
        ("pagerduty://integration@apikey", lambda payload: payload["payload"]["summary"], 1024),
    ],
    ids=["discord", "pagerduty"],
)
def test_no_message_is_past_the_size_that_the_service_documents(oversight, hook, rerouted, url, text_of, limit, names):
    sizes = []
    hook.status_for = lambda payload: sizes.append(len(text_of(payload))) or 200
    configure(url, alerts=f"include_names = {names}")
    stamped = month("2026-03-03", ["Di"], 200, "g" * 200, seconds=2, rejected_every=1000)
    write_log(*MARCH, *stamped, *many_failures(20))
    assert exit_codes(oversight, 2) == [0, 0]
    assert limit / 2 < max(sizes) <= limit
    assert gates_told(" ".join(map(text_of, hook.payloads))) == list(range(20))


def test_an_item_longer_than_a_whole_message_arrives_in_parts(alert, hook, rerouted, monkeypatch):
    write_log(*MARCH, own_approval("2026-03-10"))
    whole = alert()
    Path("oversight-history.sqlite").unlink()
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 100)
    hook.status_for = lambda payload: 200 if len(payload["message"]) <= 100 else 400
    assert len(whole) > 100
    assert alert().split() == whole.split()


def test_a_service_that_takes_less_than_apprise_knows_gets_shorter_messages(alert, hook, rerouted):
    hook.status_for = lambda payload: 200 if len(payload["message"]) <= 700 else 413
    write_log(*MARCH, *many_failures())
    assert gates_told(alert()) == list(range(12))


@pytest.mark.parametrize(("status", "size"), [(400, 32_768), (500, 250)])
def test_an_item_that_is_refused_holds_back_no_other(oversight, alert, hook, rerouted, monkeypatch, status, size):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", size)
    hook.status_for = lambda payload: status if "gate01" in payload["message"] else 200
    write_log(*MARCH, *many_failures(4))
    assert (exit_codes(oversight, 2), gates_told(hook.take())) == ([1, 1], [0, 2, 3])
    hook.status_for = lambda payload: 200
    assert gates_told(alert()) == [1]


@pytest.mark.parametrize("others", [",gone@example.com", "&cc=gone@example.com", "&bcc=gone@example.com"])
def test_one_wrong_address_repeats_no_mail_and_catches_up(oversight, others):
    write_log(*MARCH, own_approval("2026-03-10"))
    with mailbox() as box:
        configure(box.url(f"lead@example.com{others}"))
        box.unknown = {"gone@example.com"}
        said = oversight("alert", "--as-of", END_OF_MARCH).stderr
        assert "recipient 2 of 2: the mail server did not take the address" in said
        assert exit_codes(oversight, 1) == [1]
        box.unknown = set()
        assert exit_codes(oversight, 2) == [0, 0]
    assert [mail["To"] for mail in box.mails] == ["lead@example.com", "gone@example.com"]


def test_one_wrong_channel_repeats_no_message(oversight, hook, rerouted):
    configure("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ/#gone/#risk")
    hook.status_for = lambda payload: 404 if payload["channel"] == "#gone" else 200
    write_log(*MARCH, own_approval("2026-03-10"))
    assert (exit_codes(oversight, 2), [payload["channel"] for payload in hook.payloads]) == ([1, 1], ["#risk"])


def test_what_a_whole_destination_was_told_is_not_sent_to_its_recipients_again(oversight, monkeypatch):
    write_log(*MARCH, own_approval("2026-03-10"))
    with mailbox() as box:
        configure(box.url("lead@example.com,audit@example.com"))
        with monkeypatch.context() as as_released:
            as_released.setattr(destinations, "_one_for_each_target", lambda service: {})
            assert exit_codes(oversight, 1) == [0]
        assert (exit_codes(oversight, 1), len(box.mails)) == ([0], 2)


def test_a_webhook_slower_than_apprises_own_patience_is_sent_to_once(oversight, hook):
    hook.before_answering = lambda: time.sleep(NotifyBase.socket_read_timeout + 1)
    write_log(*MARCH, own_approval("2026-03-10"))
    assert (exit_codes(oversight, 2), len(hook.payloads)) == ([0, 0], 1)


def test_a_webhook_that_never_answers_is_not_taken_to_have_been_told(oversight, hook):
    given_up = Event()
    hook.before_answering = given_up.wait
    configure(f"{hook.url}?rto=0.2")
    write_log(*MARCH, own_approval("2026-03-10"))
    result = oversight("alert", "--as-of", END_OF_MARCH)
    given_up.set()
    assert (result.exit_code, "may or may not have arrived" in result.stderr) == (1, True)
    assert SELF_APPROVAL in oversight("alert", "--dry-run", "--as-of", END_OF_MARCH).stdout


def test_two_runs_at_once_send_once(hook):
    write_log(*MARCH, own_approval("2026-03-10"))
    runs = [subprocess.Popen([*OVERSIGHT, "alert", "--as-of", END_OF_MARCH]) for _ in range(2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert hook.take().count(SELF_APPROVAL) == 1


def assert_inert(text):
    assert "everyone" in text
    assert not re.search(r"<!|<at>|<b>|@everyone|\[x\]|\*b\*|evil\.example|//evil.*\n\[", text)


def test_each_mailbox_gets_a_mail_in_which_a_gate_name_stays_text(oversight):
    write_log(*MARCH, own_approval("2026-03-10", MARKUP))
    with mailbox() as box:
        configure(box.url("lead@example.com"), box.url("audit@example.com"))
        assert [oversight("alert", "--as-of", END_OF_MARCH).exit_code for _ in range(2)] == [0, 0]
    assert [(mail["To"], mail["Subject"]) for mail in box.mails] == [
        ("lead@example.com", "Oversight Health: 1 new"),
        ("audit@example.com", "Oversight Health: 1 new"),
    ]
    text = box.mails[0].get_body().get_content()
    assert_inert(text)
    assert DASHBOARD in text


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", f"Dashboard: {DASHBOARD}"),
        ("workflows://127.0.0.1/workflow/signature", f"[Open the dashboard]({DASHBOARD})"),
    ],
    ids=["slack", "teams"],
)
def test_a_gate_name_stays_text_in_chat(oversight, hook, rerouted, url, link):
    configure(url)
    write_log(*MARCH, own_approval("2026-03-10", MARKUP))
    assert oversight("alert", "--as-of", END_OF_MARCH).exit_code == 0
    [payload] = hook.payloads
    text = json.dumps(payload, ensure_ascii=False)
    assert_inert(text)
    assert link in text
    assert "github" not in text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[[sources]]\nlocation = 'log.csv'", "nowhere to send"),
        ("[alerts]\nurls = ['nonsense']", "nothing to watch"),
        ("[alerts]\ndashboard_url = 'https://user:secret@example.com'", "no password in it"),
    ],
)
def test_incomplete_settings_say_what_to_add(oversight, settings, message):
    Path("oversight.toml").write_text(settings)
    result = oversight("alert")
    assert result.exit_code == 2
    assert message in result.stderr
    assert "secret" not in result.stderr


def test_pseudonyms_hide_an_unreadable_source_that_is_named_after_a_person(oversight, hook, alert, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    configure(hook.url, top="pseudonymise = true")
    settings = Path("oversight.toml")
    settings.write_text(settings.read_text().replace("log.csv", "ana.csv"))
    write_log(*MARCH)
    Path("log.csv").rename("ana.csv")
    assert "Source has gone silent (name-" in alert(END_OF_APRIL)
    Path("ana.csv").rename("log.csv")
    said = oversight("alert", "--as-of", END_OF_APRIL).output + hook.take()
    assert "New (alert): Cannot be read (source 1)" in said
    assert not re.search(r"(?i)\bana\b|no longer", said)
    Path("log.csv").rename("ana.csv")
    assert "Resolved: Cannot be read (source 1)" in alert(END_OF_APRIL)
