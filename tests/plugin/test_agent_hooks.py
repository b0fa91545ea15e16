import json
import sys

from tests.support.repo import FIX, Repo


def fire(repo, event, client="claude", env=None, **fields):
    given = json.dumps({"hook_event_name": event, "cwd": str(repo.path), **fields})
    return json.loads(repo.run("git-loop", "agent-hook", client, stdin=given, env=env).stdout or "{}")


def decision(repo, line, client="claude", **how):
    answer = fire(repo, "PreToolUse", client, tool_name="Bash", tool_input={"command": line}, **how)
    return answer.get("hookSpecificOutput", {}).get("permissionDecision")


def context(answer):
    return answer["hookSpecificOutput"]["additionalContext"]


def test_short_cuts_are_refused_only_where_our_gates_stand(repo):
    other, skip = repo.home.repo("other"), "git push --no-verify"
    repo.loop("start", "fix", "Mend it")
    for place in (repo, Repo(repo.home, repo.path / "src"), repo.worktree("fix")):
        assert decision(place, skip) == "deny"
    assert decision(other, skip) is None
    assert decision(repo, f"cd ../other && {skip}") is None
    assert decision(other, "git -C ~/project push --no-verify") == "deny"
    assert decision(repo, skip, env={"GIT_LOOP_TASK": "fix"}) is None
    assert decision(repo, "git status " + "x" * 1_000_000) == "deny"
    repo.loop("uninstall")
    assert decision(repo, skip) is None


def test_the_users_signature_is_put_to_them_unless_policy_lets_this_agent_decide(repo):
    repo.task("fix", FIX)
    repo.loop("start", "open", "Not done")
    assert (decision(repo, "git loop accept fix"), decision(repo, "git loop accept fix", "codex")) == ("ask", "deny")
    repo.loop("policy", "set", "agent_auditors", "claude")
    assert decision(repo, "git loop accept fix --land 2>&1") is None
    assert decision(repo, "git loop accept fix", "codex") == "deny"
    for rest in ("open", "fix --override why", "fix --allow-test-changes", "fix $MORE", "fix; git loop verify fix"):
        assert decision(repo, f"git loop accept {rest}") == "ask"


def test_a_request_sets_the_repository_up_and_broken_records_block_it(bare_project):
    repo, request = bare_project, "Mend the app with git loop"
    assert fire(repo, "SessionStart") == fire(repo, "UserPromptSubmit", prompt="fix this for loop") == {}
    assert fire(Repo(repo.home, repo.home.path), "UserPromptSubmit", prompt=request) == {}
    assert not repo.git("for-each-ref", "refs/loop")
    assert "git loop uninstall" in fire(repo, "UserPromptSubmit", prompt=request)["systemMessage"]
    repo.git("commit", "--allow-empty", "-m", "Past the gate", status=1)

    repo.loop("start", "fix", "Reject expired tokens")
    assert "Reject expired tokens" in context(fire(repo, "SessionStart"))
    assert "systemMessage" not in fire(repo, "UserPromptSubmit", prompt=request)
    repo.loop("sync")
    joining = fire(repo.home.clone(repo.origin), "UserPromptSubmit", prompt=request)
    assert (joining["decision"], "git loop init --trust" in joining["reason"]) == ("block", True)

    repo.git("update-ref", "refs/loop/tasks/fix", "HEAD")
    blocked = fire(repo, "UserPromptSubmit", prompt=request)
    assert (blocked["decision"], "git loop fsck --repair" in blocked["reason"]) == ("block", True)
    assert "loop-recovery" in context(fire(repo, "UserPromptSubmit", prompt="Use git loop to repair the records"))


def test_an_idle_hook_loads_no_library_and_a_bad_event_blocks_nothing(repo):
    event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "git status"}}
    done = repo.run(
        sys.executable, "-X", "importtime", "-m", "gitloop", "agent-hook", "claude", stdin=json.dumps(event)
    )
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "gitloop.plugin.tool_calls" in loaded and loaded.isdisjoint(("click", "pygit2", "pydantic"))
    assert "hint: " in repo.run("git-loop", "agent-hook", "claude", stdin="[", status=1).stderr
