"""The page in a stock Firefox, which is driven through WebDriver BiDi."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.page import press, serving

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


@pytest.mark.skipif(not FIREFOX, reason="needs firefox on PATH")
def test_a_change_is_read_commented_on_and_landed(repo):
    repo.task()
    expect.set_options(timeout=60_000)
    with serving(repo) as server, sync_playwright() as playwright:
        firefox = playwright.firefox.launch(channel="moz-firefox", executable_path=FIREFOX)
        # Firefox ESR cannot emulate these.
        tab = firefox.new_page(color_scheme="null", reduced_motion="null", forced_colors="null", contrast="null")
        tab.goto(server.link)
        tab.locator(".row").click()
        expect(tab.locator(".add code")).to_have_text("fixed")
        press(tab, "s")
        tab.locator(".split .add i").last.click()
        tab.keyboard.type("Good")
        tab.reload()
        expect(tab.locator(".split .add + .comment textarea")).to_have_value("Good")
        press(tab, "a")
        tab.get_by_label("Then land it").check()
        press(tab, "Control+Enter")
        expect(tab.locator("h1 .badge")).to_have_text("landed")
        firefox.close()
