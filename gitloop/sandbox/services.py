"""Starting the policy's private services inside a job. They end with it."""

from collections.abc import Sequence

from gitloop.base.places import shipped

# The exit status of a job whose services did not start.
FAILED = 125


def around(argv: Sequence[str], lines: Sequence[str]) -> tuple[str, ...]:
    """Return a command that runs each of the shell `lines`, then `argv` with the variables that they exported."""
    if not lines:
        return tuple(argv)
    steps = "".join(f"{{ {line}\n}} >&2 </dev/null || exit {FAILED}\n" for line in lines)
    return ("/bin/sh", "-c", f'{shipped("templates/services.sh").read_text()}{steps}exec "$@"', "services", *argv)
