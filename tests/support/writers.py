"""Each writing command, with a repository made ready for it. A scenario's name begins with its command's."""

import json
import shlex
import subprocess

from tests.support import packets, plans, tamper
from tests.support.repo import CHECK, FIX, Home
from tests.support.team import URL, Gh, request, squash_as_a_forge

# Each takes a set-up repository, prepares it, and returns the command's words.
WRITERS = {}
_PLAN = plans.plan(plans.step("touch one"), plans.step(FIX, CHECK), plans.step("touch three"))


def writer(prepare):
    WRITERS[prepare.__name__] = prepare
    return prepare


def teammate(repo):
    other = Home(repo.home.path / "other", "other").clone(repo.origin)
    repo.loop("sync")
    other.loop("init", "--trust", repo.json("policy", "show")["root"])
    for key in other.json("key", "show").values():
        if str(key).startswith("ssh-"):
            repo.loop("key", "add", key)
    repo.loop("sync")
    other.loop("sync")
    return other


@writer
def init(repo):
    return "init", "--check", CHECK


@writer
def init_join(repo):
    first = Home(repo.home.path / "first", "first").clone(repo.origin)
    root = first.json("init", "--check", CHECK)["root"]
    first.task()
    first.loop("sync")
    return "init", "--trust", root


@writer
def migrate(repo):
    tamper.as_format_1(repo, repo.rev())
    repo.land()
    return ("migrate",)


@writer
def start_from_here(repo):
    repo.write({"src/app.txt": "fixed\n", "new/file": "new\n"})
    (repo.path / "README.md").unlink()
    return "start", "fix", "Mend it", "--from-here"


@writer
def start(repo):
    return "start", "fix", "Mend it", "--command", FIX


@writer
def start_tries(repo):
    return "start", "t", "Mend it", "--command", FIX, "--tries", "2"


@writer
def accept_try(repo):
    repo.task("t", FIX, "--tries", "2")
    repo.worktree("t-b").write({"mine": "precious\n"})
    return "accept", "t-a"


@writer
def open_editor(repo):
    repo.loop(*start(repo))
    repo.worktree("fix").write({"src/app.txt": "fixed\n", "mine": "precious\n"})
    repo.home.env["EDITOR"] = "true"
    return "open", "fix", "--editor"


@writer
def run(repo):
    repo.loop(*start(repo))
    repo.worktree("fix").write({"mine": "precious\n"})
    return "run", "fix"


@writer
def verify(repo):
    repo.loop(*start(repo))
    repo.worktree("fix").write({"src/app.txt": "fixed\n", "mine": "precious\n"})
    return "verify", "fix"


@writer
def adopt(repo):
    repo.git("switch", "-qc", "side")
    repo.commit("Mend it", {"src/app.txt": "fixed\n"})
    return "adopt", "fix"


@writer
def commit(repo):
    repo.write({"src/app.txt": "fixed\n", "mine": "precious\n"})
    return "commit", "-am", "Mend it"


@writer
def verify_update(repo):
    repo.task()
    repo.land("other", f"{FIX}; echo other > other")
    repo.worktree("fix").write({"mine": "precious\n"})
    return "verify", "fix", "--update"


@writer
def commit_amend(repo):
    repo.land()
    repo.write({"README.md": "precious\n"})
    repo.git("add", "README.md")
    return "commit", "--amend", "-m", "Mend it all"


@writer
def feedback(repo):
    repo.task()
    return "feedback", "fix", "Mind the gap"


@writer
def accept(repo):
    repo.task()
    return "accept", "fix"


@writer
def rework(repo):
    repo.task()
    return "rework", "fix", "Not yet"


@writer
def land(repo):
    repo.task()
    repo.loop("accept", "fix")
    repo.land("first", f"{FIX}; echo one > first")
    repo.write({"README.md": "precious\n"})
    return "land", "fix"


@writer
def land_all(repo):
    for name in ("one", "two"):
        repo.task(name, f"{FIX}; echo {name} > {name}")
        repo.loop("accept", name)
    return "land", "--all"


@writer
def cancel(repo):
    repo.task()
    repo.worktree("fix").write({"mine": "precious\n"})
    return "cancel", "fix"


@writer
def restart(repo):
    repo.task("fix", f"{FIX}; echo old > attempt")
    repo.worktree("fix").write({"mine": "precious\n"})
    return "restart", "fix"


@writer
def policy_set(repo):
    return "policy", "set", "protect", "main", "release"


@writer
def policy_tolerate(repo):
    repo.loop("policy", "set", "checks.test", "python3 -m unittest -v")
    repo.write({"test_old.py": "import unittest\nclass Old(unittest.TestCase):\n    def test_it(self): self.fail()\n"})
    repo.git("add", "-A")
    repo.git("commit", "-qnm", "Add a test")
    return "policy", "tolerate"


@writer
def key_add(repo):
    subprocess.run(["ssh-keygen", "-qN", "", "-ted25519", "-Cnew", "-f", repo.home.path / "new"], check=True)
    return "key", "add", repo.home.path / "new.pub"


@writer
def key_rotate(repo):
    repo.land()
    return "key", "rotate", "machine"


@writer
def key_rotate_personal(repo):
    repo.land()
    return "key", "rotate", "personal"


@writer
def key_revoke(repo):
    repo.loop(*key_add(repo))
    return "key", "revoke", "new"


@writer
def sync(repo):
    other = teammate(repo)
    repo.task("both")
    repo.loop("sync")
    other.loop("sync")
    other.loop("feedback", "both", "Theirs")
    other.task("theirs")
    other.loop("sync")
    repo.loop("feedback", "both", "Ours")
    return ("sync",)


@writer
def sync_clash(repo):
    other = teammate(repo)
    other.task("fix", f"{FIX}; echo theirs > whose")
    other.loop("sync")
    repo.task("fix", f"{FIX}; echo ours > whose")
    repo.worktree("fix").write({"mine": "precious\n"})
    return ("sync",)


@writer
def purge(repo):
    repo.task("fix", FIX, "--check", "echo leaked-$((6 * 7))")
    repo.loop("sync")
    return "purge", "fix", next(path for path in repo.json("audit", "fix")["evidence"] if path.endswith("task-1.log"))


@writer
def memory_add(repo):
    return "memory", "add", "Mind the gap"


@writer
def memory_set(repo):
    repo.loop(*memory_add(repo))
    return "memory", "set", "brief", "A project"


@writer
def approve(repo):
    repo.loop("start", "fix", "Mend it", "--plan", plans.saved(repo, _PLAN), "--command", plans.OBEYS)
    return "approve", "fix"


@writer
def feature_approve(repo):
    repo.land()
    packets.write(repo, "f", packets.task("one"))
    return "feature", "approve", "f"


@writer
def feature_run(repo):
    repo.loop(*feature_approve(repo))
    return "feature", "run", "f", "--command", packets.WORKER


@writer
def feature_verify(repo):
    repo.loop(*feature_run(repo), "--task", "one")
    return "feature", "verify", "f"


@writer
def feature_deliver(repo):
    repo.loop(*feature_verify(repo))
    return "feature", "deliver", "f"


@writer
def feature_close(repo):
    repo.loop(*feature_deliver(repo))
    repo.loop("accept", "f", "--land")
    return "feature", "close", "f"


@writer
def feature_new(repo):
    return "feature", "new", "f"


@writer
def feature_waive(repo):
    repo.loop(*feature_approve(repo))
    return "feature", "waive", "f", "AC-one", "Seen by eye"


@writer
def feature_retry(repo):
    repo.loop("policy", "set", "limits.failures", "1")
    repo.loop(*feature_approve(repo))
    repo.loop("feature", "run", "f", "--command", "echo wrong > src/one", status=1)
    return "feature", "retry", "f", "one"


@writer
def feature_approve_follow_up(repo):
    feature_retry(repo)
    return "feature", "approve", "f", "--follow-up", "one"


@writer
def claim(repo):
    repo.loop(*start(repo))
    repo.loop("sync")
    return "claim", "fix"


@writer
def land_pr(repo):
    repo.loop("policy", "set", "landing", "pr")
    repo.loop(*accept(repo))
    answer_requests(repo)
    return "land", "fix"


def answer_requests(repo):
    repo.loop("sync")
    gh = Gh(repo)
    for command, value in {"list": [], "create": URL, "edit": URL, "view": request(), "merge": "", "close": ""}.items():
        gh.answer(f"pr {command}", value)
    gh.answer("pr list", [request()], after="pr create")


@writer
def pr_draft(repo):
    repo.task()
    answer_requests(repo)
    return "pr", "draft", "fix"


@writer
def accept_pr(repo):
    repo.loop("sync")
    visitor = Home(repo.home.path / "visitor", "visitor").clone(repo.origin)
    head = visitor.commit("Fix it", {"src/app.txt": "fixed\n"})
    visitor.git("push", "-q", "origin", "HEAD:refs/pull/7/head")
    Gh(repo).answer("pr view", request(headRefOid=head))
    return "accept", "--pr", "7"


@writer
def pr_check(repo):
    repo.loop("key", "add", repo.json("key", "show")["machine"], "--role=ci")
    repo.loop("policy", "set", "forge_approvals", "true")
    repo.loop("policy", "set", "accounts.ann", "ann@example.com")
    accept_pr(repo)
    head, api = repo.origin.rev("refs/pull/7/head"), "api repos/{owner}/{repo}"
    review = {"id": 1, "user": {"login": "ann"}, "state": "APPROVED", "body": "", "commit_id": head}
    Gh(repo).answer(f"{api}/pulls/7/reviews", [review | {"submitted_at": "2020-01-01T00:00:00Z"}])
    Gh(repo).answer(f"{api}/statuses/{head}", "")
    return "pr", "check", "7"


@writer
def pr_close(repo):
    repo.loop(*land_pr(repo))
    Gh(repo).answer("pr view", request(state="CLOSED"), after="pr close")
    return "pr", "close", "fix"


@writer
def pr_merge(repo):
    repo.loop(*land_pr(repo))
    head = repo.origin.rev("loop/fix")
    squash_as_a_forge(Home(repo.home.path / "forge", "forge").clone(repo.origin), head, f"{head}~1")
    Gh(repo).answer("pr view", request(headRefOid=head))
    repo.worktree("fix").write({"mine": "precious\n"})
    return "pr", "merge", "fix"


@writer
def prune(repo):
    repo.loop(*cancel(repo), fault="kill", at="move refs/loop/rescue/fix", status=None)
    assert repo.state("fix") == "cancelled"
    return "prune", "--force"


@writer
def init_new_root(repo):
    repo.loop(*init(repo))
    repo.land()
    return "init", "--new-root"


@writer
def init_rejoin(repo):
    repo.loop(*init(repo))
    repo.land("ours")
    return *init_join(repo), "--rejoin"


@writer
def init_rejoin_same_root(repo):
    root = repo.json(*init(repo))["root"]
    repo.loop(*start(repo))
    repo.loop("sync")
    repo.loop("feedback", "fix", "Never shared")
    return "init", "--trust", root, "--rejoin"


@writer
def run_later_step(repo):
    repo.loop(*approve(repo))
    repo.loop("run", "fix", status=1)
    repo.loop("approve", "fix")
    return "run", "fix"


@writer
def approve_later_step(repo):
    repo.loop(*run_later_step(repo), status=1)
    return "approve", "fix"


@writer
def approve_last_step(repo):
    repo.loop(*approve_later_step(repo))
    repo.loop("run", "fix", status=1)
    return "approve", "fix"


@writer
def plan_rollback(repo):
    approve_later_step(repo)
    repo.worktree("fix").write({"mine": "precious\n"})
    return "plan", "fix", "--rollback"


@writer
def plan_apply(repo):
    run_later_step(repo)
    (patch := repo.home.path / "patch").write_text(
        "--- a/src/app.txt\n+++ b/src/app.txt\n@@ -1 +1 @@\n-broken\n+fixed\n"
    )
    return "plan", "fix", "--apply", patch


@writer
def plan_file(repo):
    repo.loop(*start(repo))
    return "plan", "fix", "--file", plans.saved(repo, _PLAN)


@writer
def plan_draft(repo):
    repo.loop("start", "fix", "Mend it", "--command", f"echo {shlex.quote(json.dumps(_PLAN))}")
    return "plan", "fix"


@writer
def audit_agent(repo):
    repo.task()
    repo.git("config", "loop.agent.critic.command", "echo Decision: ACCEPTED")
    repo.git("config", "loop.agent.critic.external", "false")
    return "audit", "fix", "--agent", "critic"


@writer
def block(repo):
    repo.task()
    return "block", "fix", "Not yet"


@writer
def decide(repo):
    repo.task()
    (audit := repo.home.path / "audit.md").write_text(
        "Decision: REWORK\n\nFinding: It shouts\nSeverity: high\nRequired fix: Say it quietly\n"
    )
    return "decide", "fix", audit, "--as-task", "quiet"


@writer
def extend(repo):
    repo.task("fix", "echo no > src/app.txt", "--max-rounds", "1", status=1)
    return "extend", "fix", "--rounds", "1"


@writer
def stop(repo):
    repo.loop(*run(repo), fault="kill", at="git write-tree", status=None)
    assert repo.state("fix") == "stalled"
    return "stop", "fix"


@writer
def promote(repo):
    repo.git("branch", "next")
    repo.land("one", f"{FIX}; touch one", "--base", "next")
    repo.land("two", f"{FIX}; touch two")
    repo.write({"README.md": "precious\n"})
    return "promote", "next"


@writer
def undo(repo):
    repo.land()
    repo.land("more", "touch more")
    repo.write({"README.md": "precious\n"})
    return "undo", "more"


@writer
def ship(repo):
    repo.land()
    return "ship", "--command", "true"


@writer
def land_tip(repo):
    repo.land()
    repo.loop("policy", "set", "checks.more", "true")
    return ("land",)


@writer
def sync_branch(repo):
    repo.task()
    return "sync", "--branch"


@writer
def sync_replace(repo):
    repo.land()
    repo.loop("sync")
    repo.loop("init", "--new-root")
    return "sync", "--replace"


@writer
def init_server(repo):
    return "init", "--server", "--trust", repo.json(*init(repo))["root"]


@writer
def acknowledge(repo):
    return "acknowledge", repo.commit("By hand", {"new": ""})


@writer
def policy_edit(repo):
    (file := repo.home.path / "policy.toml").write_text(repo.loop("policy", "show").stdout.replace("-q fixed", "fixed"))
    return "policy", "edit", file


@writer
def key_backup(repo):
    return "key", "backup", repo.home.path / "backup"


@writer
def memory_propose(repo):
    return "memory", "propose", "Mind the gap"


@writer
def memory_approve(repo):
    return "memory", "approve", repo.json(*memory_propose(repo))["id"]


@writer
def memory_drop(repo):
    return "memory", "drop", repo.json(*memory_add(repo))["id"]


@writer
def fsck_repair(repo):
    repo.task()
    ref = "refs/loop/tasks/fix"
    repo.git("update-ref", ref, tamper.copy(repo, ref, parents=[repo.rev(ref)]))
    return "fsck", "--repair"


@writer
def doctor_fix(repo):
    repo.loop(*start(repo))
    (repo.path / ".git/hooks/pre-push").unlink()
    return "doctor", "--fix"


@writer
def uninstall(repo):
    repo.write({".git/hooks/pre-push": "#!/bin/sh\n# The user's own.\n"})
    (repo.path / ".git/hooks/pre-push").chmod(0o755)
    repo.loop("init")
    return ("uninstall",)


@writer
def setup(repo):
    repo.write({"AGENTS.md": "Our own words.\n"})
    return ("setup",)


@writer
def skills_link(repo):
    repo.task()
    repo.write({"skills/lab/SKILL.md": "---\nname: lab\ndescription: A book.\nmetadata:\n  requires: book.md\n---\n"})
    repo.write({"skills/lab/templates/book.md": "[FILL: the weather]\n"})
    return "skills", "link", "fix", "lab"


@writer
def skills_scaffold(repo):
    repo.loop(*skills_link(repo))
    return "skills", "scaffold", "fix"


@writer
def stages_run(repo):
    repo.loop("start", "fix", "Mend it")
    write = {"id": "write", "depends_on": ["look"], "command": FIX, "write_policy": "exclusive"}
    return "stages", "run", "fix", plans.saved(repo, {"nodes": [{"id": "look", "command": "true"}, write]})


@writer
def nightly(repo):
    repo.loop(*start(repo))
    return ("nightly",)


@writer
def examples_copy(repo):
    return "examples", "copy", next(iter(repo.json("examples", "list")["examples"]))


@writer
def skills_example(repo):
    return "skills", "example", repo.home.path / "out/example"


@writer
def export(repo):
    repo.loop(*start(repo))
    return "export", "fix"


@writer
def plugin_install(repo):
    (settings := repo.home.path / "out/etc/codex/config.toml").parent.mkdir(parents=True)
    settings.write_text('model = "ours"\n')
    return "plugin", "install", "--prefix", repo.home.path / "out"


@writer
def plugin_uninstall(repo):
    repo.loop(*plugin_install(repo))
    return "plugin", "uninstall", "--prefix", repo.home.path / "out"
