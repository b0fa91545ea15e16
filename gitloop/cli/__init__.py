"""The `git loop` command: parse, call one function, render."""

import atexit
import gc
import sys

# Any status above 3 tells a detached run's monitor, or a script, that we crashed and did not decide.
CRASHED = 70


def main() -> None:
    # Imports make many objects and no garbage, and collecting at exit is wasted work.
    gc.set_threshold(100_000, 20, 20)
    atexit.register(gc.freeze)
    try:
        if sys.platform == "win32":
            from gitloop.base import windows

            windows.prepare()
        if sys.argv[1:2] == ["hook"]:
            from gitloop.cli.hook import run

            try:
                sys.exit(run(sys.argv[2:]))
            except OSError as error:
                from gitloop.base.errors import Refused
                from gitloop.cli.output import complain

                complain(Refused(str(error), "fix that, then run the same command again"))
                sys.exit(Refused.status)
        if sys.argv[1:2] == ["agent-hook"]:
            from gitloop.cli.agent_hook import respond

            sys.exit(respond(sys.argv[2:]))
        from gitloop.cli.app import app

        app(prog_name="git loop")
    except Exception:
        import traceback

        traceback.print_exc()
        sys.exit(CRASHED)
