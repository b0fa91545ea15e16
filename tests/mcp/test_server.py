import json
import shutil

from tests.support import packets, plans
from tests.support.mcp_client import Client
from tests.support.repo import FIX, eventually
from tests.support.workers import follow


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
        assert client.call("status") == {"tasks": [], "features": [], "left_out": 1, "gate_is_on": True}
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


def test_an_agent_proposes_and_runs_plans_and_features_and_only_the_user_approves_them(repo):
    def plan(line):
        return json.dumps(plans.plan(*(plans.step(f"{line}; echo {n} >> README.md", "true") for n in (1, 2, 3))))

    packet = {"acceptance": [{"id": "AC-app.txt", "title": "It is fixed"}], "tasks": []}
    with Client(repo, "--agent", "claude") as client:
        assert not [tool for tool in client.tools() if "approve" in tool or "waive" in tool or "close" in tool]
        started = client.call("start", name="fix", goal="Mend it", command=plans.OBEYS, steps=plan("true"))
        assert started["state"] == "awaiting-approval"
        client.call("run", names=["fix"])
        assert client.call("wait", names=["fix"])["tasks"][0]["rounds"] == 0
        repo.loop("plan", "fix")
        assert FIX in client.call("propose_plan", name="fix", steps=plan(FIX))["plan"]["steps"][0]["action"]
        repo.loop("approve", "fix", status=1)  # The user read the first plan.
        repo.loop("plan", "fix")
        repo.loop("approve", "fix")
        client.call("run", names=["fix"])
        client.call("wait", names=["fix"])
        assert "+fixed" in client.call("plan", name="fix")["plan"]["diff"]

        client.call("start", name="graph", goal="Mend it", command=FIX, run_now=False)
        assert client.call("set_stages", name="graph")["plan"]["kind"] == "stages"

        asked = {"name": "f", "requirement": "Fix the app."}
        assert "no task's" in client.call("new_feature", **asked, packet=json.dumps(packet), fails=True)["error"]
        packet["tasks"].append(packets.task("app.txt", check="grep -qx fixed src/app.txt"))
        drafted = client.call("new_feature", **asked, packet=json.dumps(packet))
        assert "nobody has approved" in client.call("run_feature", name="f", command=FIX, fails=True)["error"]
        follow(repo, drafted)
        client.call("run_feature", name="f", command=FIX)
        eventually(lambda: client.call("feature", name="f", wait_seconds=10)["state"] != "running")
        assert [(each["name"], each["state"]) for each in client.call("status")["features"]] == [("f", "deliverable")]
        assert "Fix the app." in client.call("audit", name="f")["brief"]
