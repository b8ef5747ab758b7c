"""Fail unless the dashboard on a loopback port shows the sample data's verdict in Chromium."""

import shutil
import socket
import sys
import time

from playwright.sync_api import sync_playwright

port = int(sys.argv[1])
for _ in range(240):
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            break
    time.sleep(0.5)

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(f"http://127.0.0.1:{port}")
    page.get_by_text("Approvals in June 2026 need action").first.wait_for(timeout=120_000)
