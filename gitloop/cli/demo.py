"""The whole story, played with real git and real hooks in a temporary repository."""

import os
import shlex
import site
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from gitloop.base.consent import AGENT_VARIABLES
from gitloop.base.errors import Refused
from gitloop.base.places import shipped
from gitloop.base.posix_only import refuse_windows
from gitloop.base.programs import call
from gitloop.sandbox import backends


def play(tool: Path, narrate: Callable[[str], None], echo: Callable[[str], None], show: Callable[[str], None]) -> None:
    """Play the demo. Raise Refused if a step ends with another exit status than it should."""
    if sys.platform == "win32":
        refuse_windows("the demo")  # There, no variable keeps its keys out of the user's own folder.
    with tempfile.TemporaryDirectory(prefix="git-loop-demo-") as folder:
        home = Path(folder).resolve()
        project = home / "project"
        project.mkdir()
        for name in ("tokens.py", "test_tokens.py", "scripted_worker.py"):
            (project / name).write_bytes(shipped(f"templates/demo/{name}").read_bytes())
        (home / ".gitconfig").write_text(
            "[user]\nname = Demo\nemail = demo@example.com\n[init]\ndefaultBranch = main\n"
        )
        # Its keys, settings and worktrees all go with the folder.
        env = {name: str(home / name) for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")}
        env |= {"HOME": str(home), "GIT_CONFIG_GLOBAL": str(home / ".gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}
        env |= dict.fromkeys(AGENT_VARIABLES, "")  # Its keys are its own, so an agent may run it.
        path = [str(tool.parent), os.path.dirname(sys.executable), os.environ.get("PATH", "")]
        env |= {"PATH": os.pathsep.join(path), "PYTHONUSERBASE": site.getuserbase()}

        def step(line: str, *, status: int = 0, quiet: bool = False) -> None:
            done = call(["sh", "-c", f"exec 2>&1; {line}"], cwd=project, env=env)
            output = done.stdout.decode(errors="replace")
            if not quiet or done.returncode != status:
                echo(line)
                show(output.rstrip())
            if done.returncode != status:
                raise Refused(
                    f"the demo expected exit {status} from that, and got {done.returncode}", "git loop doctor"
                )

        unconfined = "" if backends.backend() else " --no-sandbox"
        step("git init -q && git add . && git commit -qm Begin && git init -q --bare ../origin.git", quiet=True)
        step("git remote add origin ../origin.git && git push -qu origin main", quiet=True)
        narrate("A project with a bug. The worker here is a script, not a model: it gets it wrong once, on purpose.")
        step("git loop init --check 'python3 -m unittest'")
        narrate("The worker says that it is done each time. The checks decide.")
        worker = shlex.quote("python3 scripted_worker.py")
        step(f"git loop start fix-login 'Reject expired tokens' --scope tokens.py --command {worker} --run{unconfined}")
        narrate("Verified is not accepted, so the gate refuses a push.")
        step("git push origin loop/fix-login:main", status=1)
        narrate("You read what changed and what was measured, then accept that exact commit.")
        step("git loop audit fix-login")
        step("git loop accept fix-login --land")
        step("git push")
        narrate("Stock git shows who verified and accepted it, and the signed timeline.")
        step("git log -1")
        step("git log --reverse --format='%G? %<(26)%GS %s' refs/loop/tasks/fix-login")
        step("git loop gate")
