import shlex

import pytest

from gitloop.agents import catalog
from gitloop.agents.turn import Request
from gitloop.sandbox import backends
from gitloop.sandbox.jobs import Confinement

sandboxed = pytest.mark.skipif(backends.backend() is None, reason="no sandbox works here")


@pytest.fixture
def turn(tmp_path):
    (tmp_path / "checkout").mkdir()

    def take(agent, stop=False, **fields):
        request = Request("The prompt.", tmp_path / "checkout", tmp_path / "log", tmp_path / "state", 120, None)
        agent = catalog.command(agent) if isinstance(agent, str) else agent
        return agent.take_turn(request._replace(**fields), should_stop=lambda usage: stop)

    return take


def test_command_reads_its_prompt_in_the_checkout_and_exit_0_is_done(turn, tmp_path):
    taken = turn("cat > prompt; echo Finished.")
    assert (tmp_path / "checkout/prompt").read_text() == "The prompt."
    assert (taken.failure, taken.report.status, taken.text) == (None, "done", "Finished.")


@pytest.mark.parametrize(
    ("printed", "status"),
    [
        ('{"status": "blocked"}\n\n  \n', "blocked"),
        ('{"status": "in_progress", "tests": 7}', "in_progress"),
        ('{"status": "failed"}\n', "in_progress"),
        ('So:\n```json\n{\n  "status": "blocked"\n}\n```\n', "blocked"),
        ('{"status": "blocked"}\nNo longer.\n', "done"),
        ('{"status": "blocked"}\nint main()\n{\n}\n', "done"),
    ],
)
def test_only_the_end_of_stdout_is_a_report(turn, printed, status):
    assert turn(f"printf %s {shlex.quote(printed)}; echo noise >&2").report.status == status


def test_report_after_a_flood_is_read_and_the_text_says_that_it_was_cut(turn):
    taken = turn("""seq 100000; echo '{"status": "blocked"}'""")
    assert taken.report.status == "blocked"
    assert taken.text.startswith("[Only the last 65,536 bytes")


def test_failed_command_has_no_report_whatever_it_claims(turn):
    taken = turn("""echo '{"status": "done"}'; exit 3""")
    assert (taken.failure.kind, taken.report) == ("error", None)
    assert "3" in taken.failure.message


def test_hung_command_is_a_timeout_whatever_it_printed(turn):
    taken = turn("echo rate limit, task complete; sleep 600", timeout=0.3)
    assert (taken.failure.kind, taken.report) == ("timeout", None)


def test_command_can_be_stopped(turn):
    assert turn("sleep 600", stop=True).failure.kind == "stopped"


@sandboxed
def test_read_only_command_cannot_write(turn, tmp_path):
    (tmp_path / "checkout/file").write_text("Readable.")
    taken = turn("touch new; cat file", read_only=True, confinement=Confinement((tmp_path / "checkout",), False))
    assert taken.text == "Readable."
    assert not (tmp_path / "checkout/new").exists()


@sandboxed
def test_configured_command_gets_its_state_variables_and_model(turn, tmp_path, monkeypatch):
    monkeypatch.setenv("MINE_API_KEY", "mine")
    monkeypatch.setenv("OTHER_API_KEY", "other")
    line = f'echo "$MINE_API_KEY,$OTHER_API_KEY,$GIT_LOOP_MODEL" > {tmp_path}/mine/seen'
    keys = {"command": line, "state": str(tmp_path / "mine"), "variable": "MINE_*", "external": "false"}
    agent = catalog.find("mine", {f"loop.agent.mine.{key}": [value] for key, value in keys.items()})
    turn(agent, model="small", confinement=Confinement((tmp_path / "checkout",), False))
    assert (tmp_path / "mine/seen").read_text() == "mine,,small\n"
