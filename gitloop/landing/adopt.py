"""A person's own commits, made into a task."""

import tempfile
from pathlib import Path

from gitloop.base.consent import HAND_OVER, shell_agent
from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.base.programs import call
from gitloop.base.text import listing, one_line, required, slug, tail
from gitloop.core.records.task import Cancelled
from gitloop.core.task import FINISHED, Task
from gitloop.gate import ranges
from gitloop.git import branches, checkouts, hooks
from gitloop.git.merges import commit_as_user
from gitloop.git.repository import PREFIX
from gitloop.landing import land
from gitloop.landing.promote import current_target
from gitloop.ledger.note_text import CHECKPOINT, named
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import decide
from gitloop.tasks import start, verify
from gitloop.tasks.start import TaskSpec
from gitloop.worktrees.checkpoints import Checkpoint


def adopt(project: Project, spec: TaskSpec, revision: str = "HEAD") -> Task:
    """Make a task of the user's own commits up to `revision`, and verify it."""
    tip = ranges.resolve(project, revision)
    branch = checkouts.checked_out(project.here.gitdir) if revision == "HEAD" else revision
    if project.store.ref(f"refs/heads/{branch}") != tip:
        branch = None
    protected = branch if branch and project.policy.protects(branch) else None
    target = spec.target or protected or _nearest_protected_branch(project, tip, is_detached=not branch)
    is_checked_out = revision == "HEAD" or (branch and branch == checkouts.checked_out(project.here.gitdir))
    left = _uncommitted(project) if is_checked_out else []
    if left and project.store.contains(ranges.tips(project, target)[0], tip) and not ranges.uncovered(project, tip):
        hint = f'to make a task of it: git loop start {spec.name} "GOAL" --from-here'
        raise BadInput(f"there is no commit to adopt, only uncommitted work: {listing(left)}", hint)
    checkpoint = ranges.own_commits(project, tip, target)
    commits = project.store.between(tip, [checkpoint.base])
    source_tasks = [name for oid in commits for name in named(project.store.commit(oid).message, CHECKPOINT)]
    if source_tasks:
        project.consent.require(f"git loop audit {source_tasks[0]}", act="takes work out of its task")
    authors = {project.store.addresses(oid)[0] for oid in commits}
    if others := sorted(authors - {project.identity()}):
        project.say(f"{spec.name}: whoever accepts it also answers for commits by {listing(others)}")
    if left:
        project.say(f"{spec.name}: it takes commits only, so this uncommitted work is no part of it: {listing(left)}")
    goal = spec.goal or one_line(project.store.commit(tip).message, 200) or f"Adopt {tip[:7]}"
    # `verify` picks up what is committed to this branch later, such as the fix for a check that failed.
    follows = None if protected else branch
    if project.store.ref(f"refs/heads/{target}") == tip:
        follows = target
    return submit(project, spec._replace(goal=goal, target=target), checkpoint, follows)


def _nearest_protected_branch(project: Project, commit: str, *, is_detached: bool) -> str:
    """Return the protected branch that `commit` adds least to. The one checked out, then the default, wins a tie."""
    store, default = project.store, project.policy.default_branch
    tips = {ref.removeprefix("refs/heads/"): tip for ref, tip in store.refs("refs/heads/").items()}
    for ref, tip in store.refs("refs/remotes/").items():
        tips.setdefault(ref.split("/", 3)[-1], tip)
    candidates = [default, *filter(project.policy.protects, tips)]
    current = current_target(project)
    if not is_detached:  # A branch that some other one has taken in is still on its way to the default.
        candidates = [name for name in candidates if name == default or not store.contains(tips[name], commit)]
    elif current in tips and store.contains(tips[current], commit):
        return current
    return min(candidates, key=lambda name: len(store.between(commit, ranges.tips(project, name))))


def _uncommitted(project: Project) -> list[str]:
    here = project.here
    return [row[3:] for row in here.items("--no-optional-locks", *branches.STATUS)] if here.checkout else []


def submit(project: Project, spec: TaskSpec, checkpoint: Checkpoint, follows: str | None = None) -> Task:
    """Make a task whose first checkpoint is these commits, as they are, and verify it."""
    ledger, task = start.record(project, spec._replace(by_hand=True), base=checkpoint.base, follows=follows)
    with ledger.hold("verify"):
        task = verify.judge(ledger, task, checkpoint, adopted=True)
    ledger.local.starting = False
    return task


def accept_and_land(project: Project, task: Task, *, override: str | None, allow_test_changes: bool) -> str:
    """Accept the task and land it. Return the landed commit."""
    decide.accept(project, task.name, commit=task.commit, override=override, allow_test_changes=allow_test_changes)
    return land.land_one(project, task.name)


def commit(project: Project, message: str, *, everything: bool, override: str | None, allow_test_changes: bool) -> Task:
    """Commit the staged change to a protected branch, by way of a task that is checked, accepted and landed.

    If it is refused, the branch has not moved and the change is staged.
    """
    here = project.here
    default = project.policy.default_branch
    branch = checkouts.checked_out(here.gitdir)
    if here.checkout is None or branch is None:
        raise BadInput("you are not on a branch", f"git switch {default}")
    if here.gitdir.name.startswith(PREFIX) and branch.startswith("loop/"):
        raise BadInput("this is a task's worktree", f"git loop verify {branch.removeprefix('loop/')}")
    message = required(message, "message", 'git loop commit -m "What this changes"')
    if override is not None:
        required(override, "reason for the override", 'git loop commit -m MESSAGE --override "Why it cannot wait"')
    project.identity()
    if not decide.delegate(project):
        project.consent.require(HAND_OVER)
    wish = slug(one_line(project.redactor.text(message))) or "commit"
    settle_earlier_tries(project, wish, branch, message)
    checkpoint = _commit_staged(project, project.branch_tip(branch), message, everything)
    ledger = TaskLedger(project, start.unused_name(project, wish))
    ledger.local.commit = True
    try:
        task = submit(project, TaskSpec(ledger.name, message, target=branch), checkpoint)
        _require_passed(ledger, task, override)
        # Whoever stages their own change to a test means it. An agent in the user's shell must say so.
        allowed = allow_test_changes or shell_agent() is None
        accept_and_land(project, task, override=override, allow_test_changes=allowed)
    except (LoopError, KeyboardInterrupt):
        # The next try makes a task of its own. Only one that waits for a decision or a landing is worth keeping.
        left = ledger.load() if ledger.exists else None
        if left and left.state in ("open", "verify-failed") and not left.acceptances:
            ledger.append(Cancelled(reason="the commit was refused"))
        raise
    # As `git commit` does, or git would go on believing that a cherry-pick or a squash is under way.
    for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG", "MERGE_MSG"):
        (here.gitdir / name).unlink(missing_ok=True)
    hook = hooks.users_hook(project, "post-commit")
    if hook and ledger.load().state == "landed":
        call(["sh", "-c", '"$0" >&2', hook], cwd=here.checkout, attached=True)
    return ledger.load()


def settle_earlier_tries(project: Project, wish: str, branch: str, message: str) -> None:
    """Land or cancel the tasks that the same command left when it was cut short. Nobody else would finish them."""
    for mark in (project.local / "run").glob(f"{wish[:56]}*/commit"):
        ledger = TaskLedger(project, mark.parent.name)
        task = ledger.load() if ledger.exists and not ledger.read().bad else None
        if task is None or task.state in FINISHED:
            mark.unlink(missing_ok=True)
        elif (task.started.target, task.started.goal) == (branch, project.redactor.text(message)):
            if any(project.store.contains(project.branch_tip(branch), landing.tip) for landing in task.landings):
                land.land(project, [task.name])
            elif project.policy.landing == "merge":  # Or it may be in a pull request.
                with ledger.hold("cancel"):
                    ledger.append(Cancelled(reason="the commit was made again"))


def _commit_staged(project: Project, head: str, message: str, everything: bool) -> Checkpoint:
    """Commit what is staged on top of `head`, without moving any branch."""
    here = project.here
    if everything:
        here.run("add", "--update", finish=True)
    elif conflicts := here.items("diff-files", "-z", "--name-only", "--diff-filter=U"):
        raise BadInput(f"there are conflicts in {listing(conflicts)}", "resolve them, then: git add FILE")
    tree = here.run("write-tree", finish=True).strip()
    merging = checkouts.merge_heads(here)
    if tree == project.store.tree(head) and not merging:
        raise BadInput("nothing is staged", "git add FILE, or use: git loop commit -a -m MESSAGE")
    made = commit_as_user(project, tree, [head, *merging], _through_hook(project, message))
    return ranges.screened(project, head, made)


def _require_passed(ledger: TaskLedger, task: Task, override: str | None) -> None:
    checked = task.checked
    if checked and checked.problems:
        raise Refused(f"nothing was committed: {task.reason}", "fix it, then: git loop commit -a -m MESSAGE")
    if checked and checked.failed and override is None:
        logs = "\n".join(tail(ledger.evidence.text(checked.evidence, result.log), 20) for result in checked.failed)
        hint = "fix it and commit again; or, as an owner who cannot wait: git loop commit -m MESSAGE --override REASON"
        raise Refused(f"nothing was committed: {task.reason}\n{logs}", hint)


def _through_hook(project: Project, message: str) -> str:
    """Return the message as the user's commit-msg hook leaves it. Raise if the hook refuses it."""
    hook = hooks.users_hook(project, "commit-msg")
    if hook is None:
        return message + "\n"
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "COMMIT_EDITMSG")
        draft.write_text(message + "\n", "utf-8")
        done = call(["sh", "-c", '"$@"', "sh", hook, draft], cwd=project.here.checkout)
        if done.returncode:
            said = (done.stdout + done.stderr).decode(errors="replace").strip()
            raise Refused(f"the commit-msg hook refused the message: {said}", "git loop commit -m ANOTHER")
        return draft.read_text("utf-8", "replace")
