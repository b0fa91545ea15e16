"""The programs on PATH here are empty files, and are never run."""

import subprocess
import sys
from pathlib import Path

import pytest

from gitloop.agents import catalog
from gitloop.agents.turn import Request
from gitloop.base.errors import BadInput

REQUEST = Request("prompt", Path("/checkout"), Path("/log"), Path("/state"), 1, None)


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda *names: [(tmp_path / name).touch(0o755) for name in names]


def settings(name, **keys):
    return {f"loop.agent.{name}.{key}": [value] for key, value in keys.items()}


def refusal(function, *arguments):
    with pytest.raises(BadInput) as error:
        function(*arguments)
    return f"{error.value.message}\n{error.value.hint}"


def test_default_is_the_users_choice_then_codex_then_claude(install):
    assert "--command" in refusal(catalog.default, {})
    for name in ("pi", "claude", "codex"):
        install(name)
        assert catalog.default({}) == name
    assert catalog.default({"loop.agent": ["claude", "pi"]}) == "pi"


def test_installed_lists_what_can_run(install):
    install("cursor-agent", "claude")
    config = settings("my.own", command="./work") | settings("gone", like="claude", command="/nowhere")
    assert catalog.installed(config | settings("codex", model="big")) == ["claude", "cursor", "my.own"]


def test_unknown_agent_gets_the_nearest_name_and_a_missing_one_its_install():
    assert "--agent claude" in refusal(catalog.find, "cluade", {})
    assert "npm install -g @openai/codex" in refusal(catalog.find, "codex", {})


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"command": "/nowhere/wrapper"}, "/nowhere/wrapper"),
        ({"command": ""}, "not a command line"),
        ({"command": "'open"}, "not a command line"),
        ({"comand": "wrapper"}, "comand is not a setting"),
        ({"like": "cloud"}, "like must be one of"),
        ({"history": "maybe"}, "true or false"),
        ({"state": "relative"}, "must start with"),
    ],
)
def test_wrapper_with_a_bad_setting_is_never_swapped_for_the_client(install, keys, said):
    install("claude", "wrapper")
    assert said in refusal(catalog.find, "mimo", settings("mimo", **{"like": "claude", **keys}))


def test_model_is_chosen_by_complexity(install):
    install("claude")
    agent = catalog.find("claude", settings("claude", model="usual", modelhigh="big"))
    assert [agent.model_for(level) for level in ("HIGH", "LOW", None)] == ["big", "usual", "usual"]
    assert catalog.find("claude", {}).model_for("HIGH") is None


@pytest.mark.parametrize("name", catalog.KNOWN)
def test_command_line_has_the_model_and_conversation_but_not_the_prompt(install, tmp_path, name):
    install(catalog.KNOWN[name].program)
    agent = catalog.find(name, {})
    argv = agent.command_line(REQUEST._replace(prompt="a secret", model="big", conversation="abc123"))
    assert agent.external
    assert Path(argv[0]).parent == tmp_path
    line = " ".join(argv)
    assert ("big" in line, "abc123" in line, "a secret" in line) == (True, name != "aider", False)


def test_command_worker_is_not_external_and_imports_no_adapter():
    code = "import sys; from gitloop.agents import catalog; print(catalog.command('true').external, *sys.modules)"
    external, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert external == "False"
    assert "gitloop.agents.client" not in modules
