import shutil

from tests.support.mcp_client import Client
from tests.support.repo import FIX


def without_personal_key(repo):
    keys = repo.home.path / ".config/git-loop/keys"
    shutil.move(keys / "personal", keys / "elsewhere")
    return lambda: shutil.move(keys / "elsewhere", keys / "personal")


def test_an_agent_decides_only_while_policy_lets_it_and_never_as_the_user(repo):
    restore = without_personal_key(repo)
    with Client(repo, "--agent", "claude") as client:
        assert not {"accept", "land"} & client.tools()
        assert "git loop start" in client.call("start", name="bad name", goal="Mend", command=FIX, fails=True)["hint"]
        assert "checks" in client.call("start", name="fix", goal="Mend", check=["false"], fails=True)["hint"]
        assert client.call("wait", names="fix", fails=True) == {
            "error": "wait got a wrong argument: names: Input should be a valid list",
            "hint": "it takes: names, seconds",
        }
        assert client.call("show", fails=True)["error"] == "show got a wrong argument: name: Field required"
        assert client.call("shwo", fails=True)["error"] == "there is no tool named shwo"
        client.call("start", name="fix", goal="Mend it", command=f"echo noise; {FIX}", scope=["src/"])
        assert client.call("wait", names=["fix"])["tasks"][0]["state"] == "verified"
        assert "noise" in client.call("logs", name="fix")["log"]
        assert "fix" in client.call("handoff")["handoff"]
        pack = client.call("audit", name="fix")
        assert "+fixed" in pack["diff"]
        for tool, more in (("accept", {"commit": pack["commit"]}), ("land", {})):
            assert "policy does not let" in client.call(tool, name="fix", fails=True, **more)["error"]

        restore()
        repo.loop("policy", "set", "agent_auditors", "claude")
        without_personal_key(repo)
        assert {"accept", "land"} <= client.tools()
        assert "you audited" in client.call("accept", name="fix", commit="0000000", fails=True)["error"]
        assert client.call("accept", name="fix", commit=pack["commit"])["accepted_by"] == ["agent claude"]
        assert client.call("land", name="fix")["state"] == "landed"
        assert client.call("status") == {"tasks": [], "left_out": 1, "gate_is_on": True}
    repo.git("push")


def test_work_that_no_check_vouches_for_is_left_to_a_person(bare_project):
    repo = bare_project
    with Client(repo, "--agent", "claude") as client:
        assert client.call("status", fails=True)["hint"] == "git loop init"
        repo.loop("init")
        repo.loop("policy", "set", "agent_auditors", "claude")
        client.call("start", name="fix", goal="Mend it", run_now=False)
        repo.worktree("fix").write({"src/app.txt": "fixed\n"})
        task = client.call("verify", name="fix")
        assert task["state"] == "needs-review"
        assert "only verified" in client.call("accept", name="fix", commit=task["commit"], fails=True)["error"]
        assert client.call("feedback", name="fix", text="Add a test")["feedback"] == ["Add a test"]


def test_a_run_outlives_the_server_and_a_worker_is_offered_nothing(repo):
    with Client(repo) as client:
        task = client.call("start", name="slow", goal="Wait", command=f"until test -e go; do sleep 0.1; done; {FIX}")
        assert (task["state"], client.call("wait", names=["slow"], seconds=0)["done"]) == ("running", False)
    repo.worktree("slow").write({"go": ""})
    repo.loop("wait", "slow")
    with Client(repo, env={"GIT_LOOP_TASK": "slow"}) as client:
        assert client.tools() == set()
