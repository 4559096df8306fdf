"""Work through a long list in Chromium while it is scored: `python -m benchmarks.page_list [CASE...]`."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.moderator import PHONE, REMOTE, mixed_files, part, started, work_through
from tests.support.server import PATIENCE_SECONDS, running_server

CASES = {"desktop": (60, {}), "phone": (60, PHONE), "remote": (200, REMOTE)}


def run(browser, url, case):
    count, options = CASES[case]
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        page, statuses = context.new_page(), []
        page.on("response", lambda reply: reply.url.endswith("/page/score") and statuses.append(reply.status))
        page.goto(url)
        expect(part(started(page), "status")).to_be_empty()
        files, began = mixed_files(count), time.monotonic()
        at_first, at_reload = work_through(page, files)
    print(
        f"{case}: all {count} offered once, and the CSV is right, in {time.monotonic() - began:.0f} s. "
        f"Waiting at the first decision: {at_first}; at the reload: {at_reload}. "
        f"Told to wait: {statuses.count(429) + statuses.count(503)} of {len(statuses)} requests.",
        flush=True,
    )


def main(cases):
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with (
        tempfile.TemporaryDirectory() as home,
        running_server(Path(home), real_model=True) as server,
        sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for case in cases:
            run(browser, server.url, case)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
