import json
import re
import subprocess
import sys
from itertools import chain

import click
import pytest

from gitloop.cli.app import EVERYDAY, app
from gitloop.cli.groups import GROUPS, listed

IMPORTED = """
import sys
from gitloop.cli import main
try:
    main()
finally:
    print(*(name.split(".")[3] for name in sys.modules if name.startswith("gitloop.cli.commands.")), file=sys.stderr)
"""


def run(*args):
    return subprocess.run(
        [sys.executable, "-c", IMPORTED, *args], capture_output=True, text=True, env={"COLUMNS": "80"}
    )


def test_the_help_explains_a_dozen_commands_and_on_request_every_one():
    context = click.Context(app)
    groups = {name: not app.get_command(context, name).hidden and listed()[name] for name in app.list_commands(context)}
    assert listed() == {name: group for name, group in groups.items() if group}
    assert set(listed().values()) <= set(GROUPS) and {usage.split()[0] for usage in EVERYDAY} <= listed().keys()
    text = run("-h").stdout
    assert len(text.splitlines()) < 24 and len(EVERYDAY) == 12 and "git loop -h --all" in text
    assert re.findall(r"(?m)^  ([a-z-]+) +[A-Z]", run("-h", "--all").stdout) == [*chain(*GROUPS.values())]


@pytest.mark.parametrize(("args", "imported"), [(["-h"], []), (["complete", "--", "st"], ["complete"])])
def test_help_and_completion_import_no_other_command(args, imported):
    done = run(*args)
    assert "status" in done.stdout and done.stderr.split() == imported


@pytest.mark.parametrize(
    ("args", "wrong", "hint"),
    [("bogus", "bogus", "git loop -h"), ("policy bogus", "bogus", "git loop policy -h"), ("", "--json", "git loop -h")],
)
def test_an_unknown_command_is_one_json_object_like_any_usage_error(args, wrong, hint):
    done = run(*args.split(), "--json")
    reply = json.loads(done.stdout)
    assert (done.returncode, reply["hint"]) == (2, hint) and wrong in reply["error"]
