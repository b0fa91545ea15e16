"""Nobody signs what they have not seen, and nothing that they type is lost. In real Chromium."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.page import by_hand, comment, go, press, serving, visit
from tests.support.workers import Desk, evidence, report


def test_a_change_on_screen_is_never_swapped_for_another(site, tab):
    repo, server = site
    desk = Desk(repo)
    worker = f"if test -e swap; then {desk.gate('second')}; echo unread > swap; else echo read > swap; fi"
    repo.task("swap", worker)
    repo.loop("feedback", "swap", "Again")
    repo.loop("run", "swap", "--detach")
    desk.reach("second")
    visit(tab, server, "task/swap")
    expect(tab.locator(".add code")).to_have_text(["read"])
    desk.open("second")
    expect(tab.locator("#stale")).to_contain_text("It is now verified, at")

    # Neither another layout nor the keys that accept bring it in.
    with tab.expect_response(re.compile("space=hide")):
        press(tab, "i")
    press(tab, "a", "Control+Enter")
    expect(tab.locator(".add code")).to_have_text(["read"])
    assert tab.locator("[data-ask=accept]").count() == 0 and repo.state("swap") == "verified"

    tab.reload()
    expect(tab.locator("#newer")).to_contain_text("This is a newer checkpoint")
    expect(tab.locator(".add code")).to_have_text(["unread"])


def test_comments_follow_their_lines_and_what_is_new_is_counted_from_the_last_review(site, tab):
    repo, server = site
    by_hand(repo, "moves", {"list": "a\nb\nc\n", "other": "one\n", "m.py": "x = 1  # noqa\n"})
    repo.loop("audit", "moves")
    second = by_hand(repo, "moves", {"other": "one\ntwo\n"})
    visit(tab, server, "task/moves")
    comment(tab, "b", "About b")
    comment(tab, "c", "About c")
    tab.locator("[data-path=other]").get_by_label("Viewed").check()
    tab.locator("[data-path=list]").get_by_label("Viewed").check()

    by_hand(repo, "moves", {"list": "new\nnewer\na\nb\nC\n"})
    expect(tab.locator("#stale")).to_be_visible()
    press(tab, ".")
    expect(tab.locator(".change h2")).to_contain_text(f"Since {second[:7]}")
    expect(tab.locator(".add code")).to_have_text(["new", "newer", "C"])
    expect(tab.locator(".same:has-text('24b') + .comment textarea")).to_have_value("About b")
    expect(tab.locator("#unsent .comment")).to_contain_text("list, outdated")
    comment(tab, "newer", "About newer")

    comment(tab, "c", "Keep it")
    press(tab, "r")
    removed = tab.locator("dialog[open] .findings li", has_text="Keep it")
    expect(removed).to_contain_text("list, removed line (was 3)")
    removed.get_by_text("Remove", exact=True).click()
    press(tab, "Escape")

    tab.get_by_role("button", name="m.py:1").click()
    expect(tab.locator(".change h2")).to_contain_text("The change")
    expect(tab.locator(".add:has-text('noqa')")).to_be_in_viewport()
    expect(tab.locator(".add:has-text('newer') + .comment textarea")).to_have_value("About newer")
    expect(tab.locator("[data-path=other]").get_by_label("Viewed")).to_be_checked()
    expect(tab.locator("[data-path=list]").get_by_label("Viewed")).not_to_be_checked()
    press(tab, "r", "Control+Enter")
    expect(tab.locator("h1 .badge")).to_have_text("rework")
    expect(tab.locator(".comment")).to_have_count(0)
    assert set(repo.show("moves")["feedback"][0].split("\n\n")) == {
        "Finding: About b\nEvidence: the line reads: b\nFiles: list:4",
        "Finding: About c\nEvidence: the line, which has changed since, read: c\nFiles: list",
        "Finding: About newer\nEvidence: the line reads: newer\nFiles: list:2",
    }


def test_a_refused_landing_is_told_wherever_the_reader_is_and_its_conflict_is_a_change(site, tab):
    repo, server = site
    gate = repo.home.path / "gate"
    gate.mkdir()
    repo.git("config", "--add", "loop.writable", gate)
    wait = f"test ! -e first || {{ until test -e {gate}/open; do sleep 0.05; done; false; }}"
    by_hand(repo, "lower-case", {"slow": "x\n"}, "--check", wait)
    by_hand(repo, "clash", {"first": "ours\n"})
    by_hand(repo, "first", {"first": "theirs\n"})
    repo.loop("accept", "first", "--land")
    visit(tab, server, "task/lower-case")
    press(tab, "a")
    tab.get_by_label("Commit message").fill("Edited")
    tab.get_by_label("Then land").check()
    press(tab, "Control+Enter")
    expect(tab.locator("#acting")).to_contain_text("Merging")
    expect(tab.get_by_label("Commit message")).to_have_value("Edited")
    expect(tab.get_by_label("Then land")).to_be_checked()
    press(tab, "Escape")

    go(tab, "task/clash")
    expect(tab.locator("h1 .badge")).to_have_text(["verified", "conflicts with main"])
    expect(tab.locator("#clash-conflicts")).to_contain_text("git loop verify clash --update")
    press(tab, "v", "a")
    expect(tab.locator("dialog[open]")).to_contain_text("cannot land as it is")
    tab.get_by_label("Commit message").fill("In my words")
    press(tab, "Control+Enter")
    expect(tab.locator("h1 .badge").first).to_have_text("accepted")
    (gate / "open").touch()
    expect(tab.locator("#trouble .words")).to_contain_text(re.compile("^lower-case.*failed", re.DOTALL))
    go(tab, "task/first")
    expect(tab.locator("#trouble")).to_be_empty()
    expect(tab.locator("#first-message")).to_have_text("Goal of first")
    expect(tab.locator("#unpushed code")).to_have_text("git push origin main")
    repo.git("push")
    expect(tab.locator("#unpushed")).to_have_count(0)

    go(tab, "task/clash")
    press(tab, "l", "Enter")
    expect(tab.locator("dialog[open] .outcome")).to_contain_text("conflict")
    press(tab, "Escape")
    expect(tab.locator("#stale")).to_contain_text("conflict")
    expect(tab.locator("[data-ask=land]")).to_be_hidden()
    press(tab, ".")
    expect(tab.locator(".change h2")).to_contain_text("Since")
    expect(tab.locator(".add code", has_text="theirs")).to_be_visible()

    by_hand(repo, "clash", {"first": "both\n"})
    visit(tab, server, "task/clash")
    press(tab, "a")
    expect(tab.get_by_label("Commit message")).to_have_value("In my words")
    repo.loop("accept", "clash", "--land")
    assert repo.git("log", "-1", "--format=%s") == "In my words"


def test_a_task_is_started_answered_and_extended_in_the_page(site, tab):
    repo, server = site
    asks = report("blocked", "Which colour?")
    worker = f"p=$(cat); case $p in *Redo*) seq 900; exit 3;; *Blue*) echo blue > colour;; *) {asks};; esac"
    visit(tab, server, "")
    press(tab, "+")
    tab.get_by_label("What should be true").fill("Paint it")
    tab.get_by_label("shell line").fill(worker)
    tab.reload()
    expect(tab.get_by_label("What should be true")).to_have_value("Paint it")
    press(tab, "Control+Enter")
    state = tab.locator("h1 .badge")
    expect(state).to_have_text("blocked")
    expect(tab.locator(".work > .notice")).to_contain_text("Which colour?")
    press(tab, "r")
    tab.keyboard.type("Blue")
    press(tab, "Control+Enter")
    expect(state).to_have_text("verified")
    assert "Blue" in evidence(repo, "paint", "prompt.md")[-1]

    # It fails while feedback is pending: the page says why, and the earlier pass is not green.
    repo.loop("feedback", "paint", "Redo it")
    repo.loop("run", "paint", status=1)
    expect(state).to_have_text("failed")
    expect(tab.locator(".notice.bad", has_text="the worker failed")).to_be_visible()
    expect(tab.locator(".work .badge.good")).to_have_count(0)
    expect(tab.locator("#last-round")).to_contain_text("Only the end is shown")

    twice = f"echo x >> count; test $(wc -l < count) = 2 || {report('in_progress')}"
    repo.task("short", twice, "--max-rounds", "1", status=1)
    go(tab, "task/short")
    press(tab, "w", "Control+Enter")
    expect(tab.locator("#stale")).to_contain_text("verified")
    press(tab, "g")
    expect(tab.locator("h1")).not_to_contain_text("short")


def test_drafts_and_the_screen_outlast_the_tab_the_server_and_the_task(repo, tab):
    repo.task()
    box = tab.locator(".comment textarea")
    with serving(repo) as server:
        closing = tab.context.new_page()
        visit(closing, server, "task/fix")
        comment(closing, "fixed", "First thought")
        closing.close()
        visit(tab, server, "task/fix")
        expect(box).to_have_value("First thought")
    box.fill("Second thought")
    press(tab, "Escape", "r")
    tab.keyboard.type("And a reason")
    press(tab, "Escape")
    expect(tab.locator("#trouble")).to_contain_text("kept only in this browser")
    expect(tab.locator("#trouble code").last).to_have_text(f"git loop ui --port {urlsplit(server.origin).port}")
    repo.loop("accept", "fix", "--land")

    with serving(repo, "--port", urlsplit(server.origin).port) as again:
        opened = tab.context.new_page()
        opened.goto(again.link)
        expect(opened.locator(".row")).to_contain_text("not sent")
        tab.bring_to_front()
        expect(tab.locator("h1 .badge")).to_have_text("landed")
        expect(tab.locator("#trouble")).to_be_empty()
        expect(box.first).to_have_value("Second thought")
        expect(box.last).to_have_value("And a reason")
        opened.reload()
        expect(opened.locator(".row")).to_be_visible()
        opened.close()

        # Back needs no ticket, which by then may have run out.
        tab.evaluate("addEventListener('pagehide', () => sessionStorage.removeItem('spare'))")
        tab.goto((repo.path / "README.md").as_uri())
        tab.evaluate("history.back()")
        expect(tab.locator("h1 .badge")).to_have_text("landed")
        tab.get_by_text("Start a task from these").click()
        goal = "Follow up on fix\n\nAnd a reason\n\nsrc/app.txt:1: Second thought"
        expect(tab.get_by_label("What should be true")).to_have_value(goal)


def test_an_agent_calls_its_service_only_with_leave(site, tab):
    repo, server = site
    repo.git("config", "loop.agent.remote.command", "touch asked")
    repo.git("config", "loop.agent.remote.external", "true")
    visit(tab, server, "new")
    tab.get_by_label("What should be true").fill("Ask afar")
    press(tab, "Control+Enter")
    expect(tab.locator(".outcome")).to_contain_text("only if you let it")
    repo.git("config", "--add", "loop.allowNetwork", "remote")
    press(tab, "Space", "Control+Enter")
    expect(tab.locator("h1")).to_have_text("ask-afar verified")
