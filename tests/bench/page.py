import statistics

from tests.bench import history
from tests.bench.timing import Row, floor, medians
from tests.support.page import CHROMIUM, browser, go, serving, visit
from tests.support.repo import CHECK

# The time from each frame to the next, while the page scrolls down by 120 pixels a frame.
SCROLL = """async () => {
    const gaps = [];
    let last = await new Promise(requestAnimationFrame);
    for (scrollTo(0, 0); scrollY + innerHeight < document.documentElement.scrollHeight - 1 && gaps.length < 1000; ) {
        scrollBy(0, 120);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""
# Until the frame after the one that has the first file's lines.
OPEN = """async () => {
    location.hash = "#/task/large";
    while (!document.querySelector(".file .lines")) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
}"""


def module(number):
    function = (
        'def f{0}(items: list[str]) -> int:\n    """Count them."""\n    found = [x for x in items if x != "{0}"]\n'
    )
    return "".join(
        (function + "    return len(found) + {0}  # With an offset.\n\n").format(number + at) for at in range(100)
    )


def rows(home):
    repo = home.project()
    repo.loop("init", "--check", CHECK)
    history.grow(repo, 9949)
    for number in range(49):
        repo.loop("start", f"open{number}", "A goal", "--command", "true")
    repo.loop("start", "long", "A long change")
    repo.worktree("long").write({f"module{number}.py": module(number) for number in range(10)})
    repo.loop("verify", "long")
    repo.loop("start", "large", "A large change")
    parts = {f"package{number // 20}/part{number}.py": module(number).split("\n", 67)[:67] for number in range(300)}
    repo.worktree("large").write({path: "\n".join(lines) + "\n" for path, lines in parts.items()})
    repo.loop("verify", "large", status=None)
    board, large = "board, 10,000 tasks of which 50 are open", "change of 300 files and 20,000 lines"
    views = {board: "/", "diff of 5,000 lines": "/task/long", large: "/task/large"}
    with serving(repo) as server:
        server.enter()
        assert "+20100" in server.view("/task/large") and "9,950" in server.view("/")
        *answers, unit = medians(*(lambda path=path: server.view(path) for path in views.values()), floor(repo))
        for what, took in zip(views, answers, strict=True):
            yield Row(f"The page's {what}", took, "import floor", unit, 2)

        def new_record():
            repo.loop("extend", "large", "--rounds", "1")

        cold, unit = medians(lambda: server.view("/task/large"), floor(repo), runs=3, before=new_record)
        yield Row(f"The page's {large}, not prepared by the board", cold, "import floor", unit, None)
        if not CHROMIUM:
            return
        with browser() as tab:
            visit(tab, server, "new")
            first, unit = medians(lambda: tab.evaluate(OPEN), floor(repo), before=lambda: go(tab, "new"))
            yield Row(f"The first file of a {large}, in Chromium", first, "import floor", unit, 1)
            for what, path in views.items():
                go(tab, path[1:])
                tab.wait_for_selector("main:not(:has(.pending))", timeout=300_000)
                slow = statistics.quantiles(tab.evaluate(SCROLL), n=20, method="inclusive")[-1]
                yield Row(f"Scrolling the {what}: 95th percentile frame", slow, "a frame at 60 Hz", 1000 / 60, 2.05)
