"""Reading a change, its evidence and a feature, in real Chromium."""

import base64
import re
import shlex

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.reports.test_metrics import at
from tests.support import packets, plans
from tests.support.page import approved_feature, by_hand, comment, go, press, serving, visit
from tests.support.workers import pretend_client

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def is_accessible(tab):
    """In the light at a desk, and in the dark on a phone, where nothing may be wider than the screen."""
    for scheme, width in (("dark", 375), ("light", 1280)):
        tab.emulate_media(color_scheme=scheme)
        tab.set_viewport_size({"width": width, "height": 720})
        found = Axe().run(tab).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in serious] == []
        assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_a_large_change_can_be_read(site, tab):
    repo, server = site
    long = "".join(f"value_{number} = {number}\n" for number in range(300))
    before = {"src/long.py": long, "old.txt": "Moved, and no more.\n", "gone.bin": b"\0gone", "dos": "same\n"}
    by_hand(repo, "base", before | {"latin": b"caf\xe9\n", "space.txt": "a b\n"})
    repo.loop("accept", "base", "--land")
    files = {
        "a.lock": "".join(f"locked {number}\n" for number in range(52_000)),
        "src/long.py": long.replace("value_150 = 150", "value_150 = 151"),
        **{f"src/part{number}.txt": f"part {number}\n" * 60 for number in range(14)},
        "old.txt": None,
        "new.txt": before["old.txt"],
        "gone.bin": None,
        "pixel.png": PIXEL,
        "dos": "same\r\n",
        "latin": b"th\xe9\n",
        "space.txt": "a  b\n",
    }
    by_hand(repo, "large", files, status=None)
    visit(tab, server, "task/large")

    def file(path):
        return tab.locator(f".file[data-path='{path}']")

    expect(tab.locator(".file").last).to_contain_text(re.compile(r"a\.lock.*lock file", re.DOTALL))
    expect(file("src/long.py").locator("mark")).to_have_text(["150", "151"])
    expect(file("dos")).to_contain_text("Line endings change from LF to CRLF")
    expect(file("latin").locator("code")).to_have_text(["café", "thé"])
    expect(file("gone.bin").locator("summary")).to_contain_text("deleted binary")
    expect(file("new.txt")).to_contain_text("renamed from old.txt")
    expect(file("pixel.png").locator("img")).to_have_js_property("naturalWidth", 1)
    expect(tab.locator(".tree a", has_text="gone.bin")).to_have_text(re.compile(r"D\s+gone.bin\s+binary"))
    assert file("a.lock").locator(".lines").count() == 0

    file("src/long.py").get_by_text("↑ 20 more").click()
    expect(file("src/long.py").locator(".lines p")).to_have_count(28)
    comment(tab, "same", "Why?")
    press(tab, "/")
    tab.keyboard.type("part9")
    press(tab, "Enter", *"jjjjj")
    expect(file("src/part9.txt").locator(".cursor")).to_be_in_viewport()
    expect(tab.locator(".tree h2")).to_be_in_viewport()
    tab.mouse.wheel(0, 600)
    thirty_fifth = file("src/part9.txt").locator(".lines p").nth(34)
    expect(file("src/part9.txt").locator(".lines p").first).not_to_be_in_viewport()
    tab.reload()
    expect(thirty_fifth).to_be_in_viewport()
    expect(file("src/long.py").locator(".lines p")).to_have_count(28)

    press(tab, "v")
    expect(tab.locator("#progress")).to_have_text("1 viewed")
    expect(thirty_fifth).to_be_hidden()
    press(tab, "s")
    expect(file("src/long.py").locator(".split .del + .add")).to_have_count(1)
    expect(file("dos").locator(".add + .comment textarea")).to_have_value("Why?")
    expect(tab.locator("#progress")).to_have_text("1 viewed")
    press(tab, "s")
    expect(tab.locator(".split")).to_have_count(0)
    press(tab, "i")
    expect(file("space.txt")).to_contain_text("Only white space changed")
    tab.locator(".tree a", has_text="a.lock").click()
    expect(file("a.lock").locator(".lines").last).to_contain_text("locked 51999")


def test_evidence_stands_at_its_lines_and_tries_stand_side_by_side(home, tab):
    source = "def double(x):\n    return x\n\n\n" + "# Far apart.\n" * 9 + "\n\ndef half(x):\n    return x\n"
    repo = home.project(
        files={"m.py": source, "test_old.py": "def test_old():\n    assert 1\n", ".gitignore": "__*/\n"}
    )
    repo.loop("init", "--check", "python -m pytest -q -p no:cacheprovider")

    def worker(body, value):
        test = f"import m\n\n\ndef test_double():\n    assert m.double({value}) == {2 * value}\n"
        edit = f"sed -i '2s/x$/{body}/; $s|x$|x / 2  # noqa|' m.py; echo Notes > a.txt"
        return "--command", f"{edit}; printf %s {shlex.quote(test)} > test_new.py"

    repo.loop("start", "math", "Do sums", *worker("x + 2", 2), *worker("2 * x", 3), "--run")
    answer = "Decision: BLOCKED\\nFinding: It gives a float\\nFiles: m.py:17"
    repo.git("config", "loop.agent.critic.command", f"printf '{answer}'")
    repo.git("config", "loop.agent.critic.external", "false")
    repo.loop("audit", "math-b", "--agent", "critic", status=None)
    with serving(repo) as server:
        visit(tab, server, "")
        is_accessible(tab)
        tab.get_by_text("Compare them side by side").click()
        tab.get_by_text("Run each on the others").click()
        expect(tab.locator(".try").last.locator("div:has(> dt:text('Tests of math-b')) dd")).to_have_text("failed")
        expect(tab.locator(".try").first).to_contain_text(re.compile(r"1\. math-b.*return 2 \* x", re.DOTALL))
        is_accessible(tab)

        tab.get_by_label("Review math-b").click()
        expect(tab.locator(".change .file").first).to_have_attribute("data-path", "m.py")
        expect(tab.locator(".add:has-text('2 * x') + .mark")).to_contain_text(re.compile("Held by a test.*test_double"))
        expect(tab.locator(".add:has-text('x / 2') ~ .mark")).to_have_text(
            [re.compile("critic finds It gives a float"), re.compile("Flag silenced"), re.compile("No test notices")]
        )
        tab.get_by_role("button", name="m.py:17").click()
        expect(tab.locator(".add:has-text('x / 2')")).to_be_in_viewport()
        press(tab, "c")
        expect(tab.locator(".comment textarea")).to_be_focused()
        tab.keyboard.type("A note")
        is_accessible(tab)
        expect(tab.locator(".decide p a")).to_have_attribute("href", "#/tries/math-b")
        press(tab, "Escape", "a")
        expect(tab.locator("dialog[open]")).to_contain_text("cancels the other try: math-a.")
        is_accessible(tab)
        press(tab, "Escape", "+")
        expect(tab.locator("h1")).to_have_text("New task")
        is_accessible(tab)


def test_a_plan_and_its_steps_are_approved_as_they_were_read(site, tab):
    repo, server = site
    steps = [plans.step(f"echo {word} > {word}", f"`test -e {word}`") for word in ("one", "two")]
    repo.loop("start", "steps", "Count", "--command", plans.OBEYS, "--plan", plans.saved(repo, plans.plan(*steps)))
    visit(tab, server, "task/steps")
    expect(tab.locator("#steps-steps")).to_contain_text("Runs test -e two")
    is_accessible(tab)
    press(tab, "a")
    steps[1]["action"] = "Do: echo second > two"
    repo.loop("plan", "steps", "--file", plans.saved(repo, plans.plan(*steps)))
    press(tab, "Control+Enter")
    expect(tab.locator("dialog[open]")).to_contain_text("not what you last saw")
    press(tab, "Escape")
    expect(tab.locator("#steps-steps")).to_contain_text("echo second")
    press(tab, "a", "Control+Enter")
    expect(tab.locator("#offer")).to_contain_text("step 1")
    expect(tab.locator(".add code")).to_have_text(["one"])
    press(tab, "a", "Control+Enter")
    expect(tab.locator("#stale")).to_contain_text("awaiting-approval")
    press(tab, ".")
    expect(tab.locator(".add code")).to_have_text(["second"])
    press(tab, "a", "Control+Enter")
    expect(tab.locator("h1 .badge")).to_have_text("verified")
    expect(tab.locator(".add code")).to_have_text(["second"])


def test_the_failure_at_the_end_of_a_chain_is_in_view(site, tab):
    repo, server = site
    ids = [f"migrate-the-billing-tables-{number}" for number in range(6)]
    approved_feature(repo, "chain", "A chain", {each: ("Move", ids[:at][-1:]) for at, each in enumerate(ids)})
    worker = 'case $GIT_LOOP_TASK in *5) exit 3;; *) touch "src/${GIT_LOOP_TASK#chain-}.txt";; esac'
    repo.loop("feature", "run", "chain", "--command", worker, status=1)
    visit(tab, server, "feature/chain")
    expect(tab.locator(".node strong")).to_have_text(ids)
    expect(tab.locator(".node.bad, .node.warn")).to_be_in_viewport(ratio=1)
    is_accessible(tab)
    tab.locator(".node").first.click()
    tab.locator(".facts").get_by_text("chain", exact=True).click()
    expect(tab.locator("h1")).to_contain_text("chain")
    go(tab, "features")
    is_accessible(tab)


def test_a_months_charts_agree_with_its_table_and_stay(bare_project, tab):
    repo = bare_project
    repo.loop("init", "--check", "true")
    at(repo, "2025-12-10 08:00:00", "start", "paid", "Goal", *pretend_client(repo, "touch paid; says done"), "--run")
    packets.write(repo, "shop", packets.task("a"), packets.task("b"))
    at(repo, "2026-01-02 08:00:00", "accept", "paid", "--land")
    at(repo, "2026-02-03 08:00:00", "feature", "approve", "shop")
    at(repo, "2026-02-03 08:00:00", "feature", "run", "shop", "--command", packets.WORKER)
    at(repo, "2026-02-03 08:00:00", "feature", "deliver", "shop")
    at(repo, "2026-02-04 08:00:00", "accept", "shop", "--land")
    bars = tab.locator(".charts rect title")
    with serving(repo) as server:
        visit(tab, server, "metrics?month=2025-12")
        expect(bars).to_have_text(["Day 10: $0.50 cost"])
        expect(tab.locator(".numbers td").last).to_have_text("$0.50")
        is_accessible(tab)
        go(tab, "metrics?month=2026-01")
        expect(bars).to_have_text(["Day 2: 1 landed"])
        go(tab, "metrics?month=2026-02")
        expect(bars).to_have_text(["Day 3: 2 collected", "Day 4: 1 landed"])
