import statistics

from tests.bench import history
from tests.bench.timing import Row, floor, medians
from tests.support.page import CHROMIUM, browser, serving
from tests.support.repo import CHECK

# The time from each frame to the next, while the page scrolls from top to bottom by 120 pixels a frame.
SCROLL = """async () => {
    const gaps = [];
    let last = await new Promise(requestAnimationFrame);
    for (scrollTo(0, 0); scrollY + innerHeight < document.documentElement.scrollHeight - 1; ) {
        scrollBy(0, 120);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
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
    views = {"board, 10,000 tasks of which 50 are open": "/", "diff of 5,000 lines": "/task/long"}
    with serving(repo) as server:
        server.enter()
        assert server.view("/task/long").count('<p class="add">') == 5000 and "9,950" in server.view("/")
        *answers, unit = medians(*(lambda path=path: server.view(path) for path in views.values()), floor(repo))
        for what, took in zip(views, answers, strict=True):
            yield Row(f"The page's {what}", took, "import floor", unit, 2)
        if CHROMIUM:
            with browser() as tab:
                tab.goto(f"{server.origin}/#key={server.ask('GET', '/').headers['Spare-Ticket']}")
                tab.wait_for_selector(".row")
                for (what, path), ready in zip(views.items(), (".row", "article:not(:has([data-pale]))"), strict=True):
                    tab.goto(f"{server.origin}/#{path}")
                    tab.wait_for_selector(ready)
                    slow = statistics.quantiles(tab.evaluate(SCROLL), n=20, method="inclusive")[-1]
                    yield Row(f"Scrolling the {what}: 95th percentile frame", slow, "a frame at 60 Hz", 1000 / 60, 2.05)
