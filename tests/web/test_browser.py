"""The page, in real Chromium."""

import re

from playwright.sync_api import expect

from tests.support.page import approved_feature, press, serving
from tests.support.workers import Desk, evidence, report

MARKUP = '"><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}'
HOSTILE, SPELT_OUT = f"{MARKUP}\x1b[31m\x07\u202e", MARKUP + r"\x1b[31m\x07\u202e"


def test_a_reviewer_watches_comments_sends_back_accepts_and_lands(repo, tab):
    desk = Desk(repo)
    first = f"echo thinking; {desk.gate('one')}; echo writing; {desk.gate('two')}; printf 'fixed\\nsloppy\\n'"
    worker = f"exec 3>src/app.txt; if grep -q 'Say it nicely'; then echo 'fixed nicely' >&3; else {first} >&3; fi"
    repo.loop("start", "fix", "Mend the app", "--command", worker)
    state, dialog = tab.locator("h1 .badge"), tab.locator("dialog[open]")
    with serving(repo) as server:
        tab.goto(server.link)
        expect(tab.locator("#waiting .row")).to_contain_text("Mend the app")
        assert server.ticket not in tab.url
        repo.loop("run", "fix", "--detach")
        expect(tab.locator("#running .row")).to_contain_text("Mend the app")
        press(tab, "j", "Enter")
        expect(tab.locator("#output")).to_have_text("thinking")
        desk.open("one")
        expect(tab.locator("#output")).to_have_text("thinking writing")
        desk.open("two")
        expect(state).to_have_text("verified")
        expect(tab.locator(".timeline li").first).to_contain_text("machine:dev@example.com")

        press(tab, "n", "j", "j", "c")
        expect(tab.locator(".comment textarea")).to_be_focused()
        tab.keyboard.type("Say it nicely")
        tab.reload()  # It signs in again by itself, and the draft is still on its line.
        expect(tab.locator(".add:has-text('sloppy') + .comment textarea")).to_have_value("Say it nicely")
        assert server.enter().status == 401
        assert not tab.context.cookies() and "spare" not in tab.evaluate("Object.keys(sessionStorage)")
        press(tab, "r", "Control+Enter")
        expect(tab.locator("#stale")).to_contain_text("verified, at")
        press(tab, ".")
        expect(tab.locator(".change .add")).to_have_text(["1fixed nicely"])
        expect(state).to_have_text("verified")
        finding = "Finding: Say it nicely\nEvidence: the line reads: sloppy\nFiles: src/app.txt:2"
        assert finding in evidence(repo, "fix", "prompt.md")[-1]

        # The checkpoint moves on under the open page, which says so, and goes on showing what was read.
        read = repo.show("fix")["commit"]
        repo.worktree("fix").write({"src/app.txt": "fixed at last\n"})
        newer = repo.json("verify", "fix")["commit"]
        expect(tab.locator("#stale")).to_contain_text(f"verified, at {newer[:7]}")
        expect(tab.locator(".change .add")).to_have_text(["1fixed nicely"])
        press(tab, "a", "Control+Enter")
        expect(dialog).to_contain_text(f"you audited {read[:7]}, but the checkpoint of fix is now {newer[:7]}")
        assert repo.state("fix") == "verified"

        press(tab, "Escape", ".")
        expect(tab.locator(".change .add")).to_have_text(["1fixed at last"])
        press(tab, "a")
        tab.get_by_label("Commit message").fill("Fix it at last\n\nIt was broken.")
        press(tab, "Control+Enter")
        expect(state).to_have_text("accepted")
        press(tab, "l", "Enter")
        expect(state).to_have_text("landed")
        expect(tab.locator(".timeline li", has_text=f"ACCEPTED {newer[:7]}").locator(".signer span")).to_have_text(
            "dev@example.com"
        )
        press(tab, "m")
        expect(tab.locator(".charts rect title")).to_have_text([re.compile(r"Day \d+: 1 landed")])
        expect(tab.locator(".tiles .card", has_text="Tasks delivered").locator(".figure")).to_have_text("100%")

        second = tab.context.new_page()
        second.goto(server.origin)
        expect(second.locator("#finished .row")).to_contain_text("Mend the app")
        tab.goto("about:blank")
        second.close()
        stranger = tab.context.new_page()
        stranger.goto(server.link)
        expect(stranger.locator("#trouble")).to_contain_text("not signed in")
        stranger.close()
    assert repo.git("show", "main:src/app.txt") == "fixed at last"
    assert repo.git("log", "-1", "--format=%B").startswith("Fix it at last\n\nIt was broken.\n")
    repo.git("push")


def test_markup_and_escape_sequences_stay_text_in_every_view_and_in_an_export(repo, tab):
    name = HOSTILE.replace("/", "")
    long = "".join(f"value = {number}\n" for number in range(600))
    repo.commit("Add a sample", {"sample": f"{HOSTILE}\n", "long": long})
    worker = f"cat sample; cp sample '{name}.html'; cat long > long.py; echo fixed > src/app.txt; "
    worker += report("done", HOSTILE).replace("echo", "printf '%s\\n'", 1)
    repo.loop("start", "odd", HOSTILE, "--command", worker, "--check", "cat sample", "--run")
    repo.loop("export", "odd")

    def all_is_text(*places):
        for place in places:
            expect(tab.locator(place).first).to_contain_text(SPELT_OUT)
        assert tab.locator("main :is(img, script)").count() == 0
        assert not re.search("[\x1b\x07\u202e]", tab.content())

    def the_task_is_text():
        expect(tab.locator(".file .path", has_text=".html")).to_have_text(SPELT_OUT.replace("/", "") + ".html")
        all_is_text(
            ".goal",
            "[data-path$=html] .add code",
            "#odd-checks details:has-text('cat sample') pre",
            ":text('claims') + .card",
        )
        expect(tab.locator("[data-path='long.py'] .add .n").last).to_have_text("599")

    with serving(repo) as server:
        tab.goto(server.link)
        all_is_text(".row")
        tab.locator("#find").fill(MARKUP)
        expect(tab).to_have_url(re.compile("onerror"))
        tab.reload()
        expect(tab.locator("#find")).to_have_value(MARKUP)
        tab.locator(".row").click()
        the_task_is_text()
        all_is_text()
        # A transcript loses its colours.
        expect(tab.locator("#last-round pre")).to_contain_text(MARKUP + r"\x07\u202e")
        tab.locator("[data-path$=html] .add i").nth(1).click()
        tab.keyboard.type(MARKUP)
        press(tab, "Escape", "r")
        expect(tab.locator("dialog[open] .findings")).to_contain_text(MARKUP)
        tab.get_by_label("Then run the worker").uncheck()
        press(tab, "Control+Enter")
        expect(tab.locator(".notice", has_text="Feedback")).to_contain_text(f"Finding: {MARKUP}")
        tab.goto(f"{server.origin}/{tab.locator('.timeline a', has_text='prompt.md').first.get_attribute('href')}")
        all_is_text("pre.whole")
        tab.goto((repo.path / "odd.html").as_uri())
    the_task_is_text()
    expect(tab.locator(".add").first).to_have_css("display", "grid")


def test_a_features_graph_follows_its_tasks_and_leads_to_them(bare_project, tab):
    repo = bare_project
    repo.loop("init", "--check", "true")
    approved_feature(repo, "pay", f"Pay {MARKUP}", {"T1": (f"Add {MARKUP}", []), "T2": ("Charge", ["T1"])})
    states = tab.locator(".graph .state")

    def leads_to_the_task():
        expect(states).to_have_text(["collected", "ready"])
        expect(tab.locator(".graph path")).to_have_count(1)
        expect(tab.locator(".goal").first).to_have_text(f"Pay {MARKUP}")
        assert tab.locator("main :is(img, script)").count() == 0
        tab.locator(".graph a[href]").click()
        expect(tab.locator("article .file .path")).to_have_text(["src/T1.txt"])

    with serving(repo) as server:
        tab.goto(server.link)
        expect(tab.locator(".empty")).to_contain_text("No tasks yet")
        press(tab, "f")
        tab.get_by_text("0 of 2 collected").click()
        expect(states).to_have_text(["ready", "waiting"])
        repo.loop("feature", "run", "pay", "--task", "T1", "--command", "echo done > src/T1.txt", status=None)
        leads_to_the_task()
        repo.loop("export", "pay", "--feature")
        tab.goto((repo.path / "pay.html").as_uri())
    leads_to_the_task()
    assert tab.locator("article:target").count() == 1
