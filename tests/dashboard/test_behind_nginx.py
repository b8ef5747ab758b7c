"""A shared dashboard in Chromium, behind nginx as the manual sets it up."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from oversight_health.evidence.reviews.keeping import load_reviews
from tests.support.audiences import AS_OF, EVERYONE, ROLES, SELF_APPROVER, TEAMS, names_in, write_firm
from tests.support.dashboard import PATIENCE_SECONDS, response_to, serving
from tests.support.pages import go, settled, visiting
from tests.support.postgres import free_port
from tests.support.reports import members_of, program

MANUAL = Path(__file__).parents[2] / "docs" / "deploy.md"
USERS = ("dana", "lee", "vic", "carl")
# Where a SQLite file says which versions may write it. Past 2, not even root's SQLite does.
WRITE_VERSION = 18


@contextmanager
def nginx(folder, upstream):
    """The manual's server on loopback, without TLS, and with carl in the group compliance."""
    port = free_port()
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    for old, new in {
        "443 ssl": f"127.0.0.1:{port}",
        " ssl_": " #",
        ":8501": f":{upstream}",
        "/etc/nginx/": f"{folder}/",
        'X-Forwarded-Groups ""': "X-Forwarded-Groups $groups",
    }.items():
        assert old in server
        server = server.replace(old, new)
    (folder / "oversight.htpasswd").write_text("".join(f"{user}:{{PLAIN}}pw\n" for user in USERS), encoding="utf-8")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    groups = "map $remote_user $groups { carl staff,compliance; }"
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}}\n"
        f"http {{ access_log off; {temporary} {groups}\n{server} }}",
        encoding="utf-8",
    )
    with subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not _answers(port):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield port
        finally:
            process.terminate()


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firm")
    write_firm(folder, ROLES)
    return folder


@pytest.fixture(scope="module")
def proxy(chromium, folder, tmp_path_factory):
    with serving(folder, "--shared", "--as-of", AS_OF) as port, nginx(tmp_path_factory.mktemp("nginx"), port) as front:
        yield front


def signed_in(chromium, proxy, user, path="", **options):
    return visiting(chromium, proxy, path, http_credentials={"username": user, "password": "pw"}, **options)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def test_a_viewer_gains_nothing_by_links_or_by_headers_of_their_own(chromium, proxy):
    claims = {"X-Forwarded-User": "dana", "X-Forwarded-Groups": "compliance"}
    assert response_to(proxy, headers=claims)[0] == 401
    with signed_in(chromium, proxy, "vic", extra_http_headers=claims) as page:
        expect(page.get_by_test_id("stSidebar")).to_contain_text("Signed in as vic, a viewer.")
        assert not names_in(page.content())
        expect(page.get_by_role("button", name="Sign off")).to_have_count(0)
        for path in ("records", "downloads", f"approver?approver={SELF_APPROVER}"):
            page.goto(f"http://127.0.0.1:{proxy}/{path}")
            settled(page, "not open to a viewer")
            expect(page.get_by_test_id("stDownloadButton")).to_have_count(0)


def test_a_managers_download_holds_their_team_and_a_reviewers_everyone(chromium, proxy):
    with signed_in(chromium, proxy, "lee", "records") as page:
        assert names_in(downloaded(page, "CSV").decode()) == set(TEAMS["Support"])
    with signed_in(chromium, proxy, "carl") as page:
        go(page, "Downloads")
        assert names_in(members_of(downloaded(page, "evidence pack"))["records.jsonl"].decode()) == set(EVERYONE)


def test_a_sign_off_is_the_proxys_user_and_survives_a_history_that_cannot_be_written(chromium, proxy, folder):
    history = folder / "oversight-history.sqlite"

    def sign(page, month, remark):
        page.get_by_role("textbox", name="Remark").fill(remark)
        page.get_by_text(re.compile(r"Sign off with \d+ items? unreviewed")).click()
        settled(page)
        page.get_by_role("button", name=f"Sign off {month}").click()

    with signed_in(chromium, proxy, "dana", "?period=2026-02") as page:
        sign(page, "February", "First.")
        settled(page, "Signed off by dana on")

    writable = history.read_bytes()
    locked = writable[:WRITE_VERSION] + b"\x03" + writable[WRITE_VERSION + 1 :]
    history.write_bytes(locked)
    with signed_in(chromium, proxy, "carl") as page:
        sign(page, "March", "Second.")
        expect(page.get_by_role("alert").filter(has_text="oversight-history.sqlite")).to_be_visible()
        settled(page, "March 2026 has not been signed off")
        assert history.read_bytes() == locked
        history.write_bytes(writable)
        page.get_by_role("button", name="Sign off March").click()
        settled(page, "Signed off by carl on")
    kept = [(it.reviewer.name, it.reviewer.verified, it.note) for it in load_reviews(str(history))]
    assert kept == [("dana", True, "First."), ("carl", True, "Second.")]


def test_a_tab_without_the_secret_stays_on_the_sample_when_the_owner_leaves_it(chromium, tmp_path):
    write_firm(tmp_path).unlink()
    with (
        serving(tmp_path) as port,
        visiting(chromium, port, as_owner=False) as guest,
        visiting(chromium, port, "sources") as owner,
    ):
        go(guest, "Thresholds")
        expect(guest.get_by_role("link", name="Sources", exact=True)).to_have_count(0)
        owner.get_by_label("Path or URL").fill("log.csv")
        owner.get_by_role("button", name="Read it", exact=True).click()
        settled(owner, "Not saved yet")
        owner.get_by_role("button", name="Save to settings").click()
        settled(owner, "Saved to")
        go(guest, "Approver")
        settled(guest, "Marta Lindgren")
        assert not names_in(guest.content())
        assert response_to(port)[0] == 403
