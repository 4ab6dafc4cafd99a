"""Uses the dashboard of a live campaign in Chromium, then its report. tests/it/web.rs sets the campaign up."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)>"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def confirm(page, **fields):
    for label, text in fields.items():
        page.locator("dialog").get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Confirm").press("Enter")


def use(page, url):
    page.goto(url.split("#")[0])
    expect(page.locator("#connection")).to_contain_text("not logged in")
    page.goto(url)
    expect(page.locator("#attention")).to_contain_text("Trial 1 is in doubt")
    assert "token" not in page.url
    page.reload()
    page.get_by_role("button", name="Mark lost").click()
    page.get_by_role("button", name="Release").click()
    confirm(page)
    expect(page.locator("#attention")).to_be_hidden()

    Path("go").touch()
    expect(page.locator("#summary")).to_contain_text("trial 2")
    expect(page.locator("#model")).to_contain_text("Importance")
    expect(page.locator("#model")).to_contain_text("bear out the belief")
    expect(page.locator("#model")).to_contain_text("<img src=x>.csv")
    page.get_by_label("Instruction").fill("Mind the <b>pump</b>")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#journal")).to_contain_text("Noted.")
    expect(page.locator("#journal")).to_contain_text("Mind the <b>pump</b>")

    page.get_by_role("button", name="Enter a result").click()
    confirm(page, x="0,25", y="n.d.")
    expect(page.locator("dialog")).to_contain_text("is not a number")
    confirm(page, y="-910")
    expect(page.locator("#summary")).to_contain_text("-910")
    page.get_by_label("Filter").fill("person")
    page.get_by_role("button", name="Amend").click()
    confirm(page, y="-91", Reason="a typo")
    expect(page.locator("#trials")).to_contain_text("amended")
    page.get_by_label("Filter").fill("")
    page.locator("th").get_by_role("button", name="y", exact=True).click()
    expect(page.locator("tbody tr").first).to_contain_text("observed")
    expect(page.locator("#trials")).to_contain_text(MARKUP)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "-91" in Path(download.value.path()).read_text(encoding="utf-8")

    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#state")).to_have_text("paused")
    page.get_by_role("button", name="Stop").click()
    confirm(page)
    expect(page.locator("#state")).to_have_text("stopped")
    Path("finish").touch()
    expect(page.locator("#connection")).to_contain_text("connection is lost")


with sync_playwright() as playwright:
    expect.set_options(timeout=60_000)
    page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
    faults, requests = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Error" in message.text and faults.append(message.text))
    use(page, sys.argv[1])
    assert page.locator("img, #journal b").count() == 0

    page.goto("about:blank")
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("campaign.labloop.html").resolve().as_uri())
    expect(page.locator("#trials")).to_contain_text(MARKUP)
    expect(page.locator("#model svg").first).to_be_visible()
    expect(page.get_by_role("button", name="Amend")).to_have_count(0)
    assert page.locator("img").count() == 0 and not faults, faults
    assert all(url.startswith(("file:", "data:")) for url in requests), requests
