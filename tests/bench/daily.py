"""Several tries, a handover and a paired round. The last two need the real clients."""

import shutil
import time
from itertools import count

from tests.bench.timing import Row, floor, medians, timed
from tests.support import clients
from tests.support.pairing import LEAVE, sit_at
from tests.support.repo import CHECK, FIX
from tests.support.scripted_model import fail, report, say, shell

SUITE = "import time, pytest\n@pytest.mark.parametrize('n', range(300))\ndef test_old(n):\n    time.sleep(0.1)\n"


def rows(home):
    yield from comparing(home)
    if clients.available() and shutil.which("tmux"):
        yield handing_over(home)
        yield from pairing(home)


def comparing(home):
    repo = home.project("tries", {"m.py": "", "test_m.py": SUITE, ".gitignore": "__pycache__/\n"})
    repo.loop("init", "--check", "python -m pytest -q")
    workers = []
    for body, value in (("x + 2", 2), ("2 * x", 3), ("x * x", 2)):
        test = f"import m\\ndef test_double():\\n    assert m.double({value}) == {2 * value}\\n"
        workers += ["--command", f"echo 'def double(x): return {body}' > m.py; printf '{test}' > test_double.py"]
    repo.loop("start", "t", "Add double", *workers, "--run")
    first = timed(lambda: repo.loop("compare", "t"))
    assert repo.json("compare", "t")["tries"][0]["others_tests"] == {"t-a": "passed", "t-c": "passed"}
    yield Row(
        "`compare` of three tries", first, "the suite", timed(lambda: repo.run("python", "-m", "pytest", "-q")), 1
    )
    again, unit = medians(lambda: repo.loop("compare", "t"), floor(repo), runs=3)
    yield Row("`compare` again", again, "import floor", unit, None)


def handing_over(home):
    repo, numbers = home.project("handover"), count()
    repo.loop("init", "--check", CHECK)
    repo.git("config", "loop.agent", "codex, claude")
    limit = fail(429, type="usage_limit_reached", resets_at=int(time.time()) + 5 * 3600)

    def task(options, *script):
        line = f"git-loop start t{next(numbers)} 'Mend it' --max-rounds 1 --run --allow-external {options}"
        assert not clients.run(("codex", "claude"), home.path, script, ["sh", "-c", line], cwd=repo.path).returncode

    handed, direct = medians(
        lambda: task("", limit, shell(FIX), report()), lambda: task("--agent claude", shell(FIX), report()), runs=3
    )
    return Row("A task that Codex, at its limit, hands to Claude Code", handed, "Claude Code alone", direct, None)


def pairing(home):
    repo = home.project("pairing")
    repo.loop("init", "--check", CHECK)
    for client in ("claude", "codex"):
        repo.git("config", "--add", "loop.allowExternal", client)
        line = f"git-loop start {client} 'Mend it' --agent {client} --run"
        script = [report("blocked", summary="Which word?")]
        alone = timed(lambda: clients.run(client, home.path, script, ["sh", "-c", line], cwd=repo.path))  # noqa: B023
        actions = [("sees", "Which word?"), ("types", "Use fixed"), ("sees", "Mended."), ("types", LEAVE[client])]
        began = time.perf_counter()
        sit_at(
            client, repo, [shell(FIX), say("Mended.")], f"git-loop open {client}", *actions, ("sees", "ended with 0")
        )
        paired = (time.perf_counter() - began) * 1000
        assert repo.state(client) == "verified"
        yield Row(f"`open` in {client}, an edit, `verified`; with pauses to type", paired, "its round", alone, None)
