"""A person's own commits, made into a task."""

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import listing, one_line
from gitloop.core.task import Task
from gitloop.gate import ranges
from gitloop.git import branches, checkouts
from gitloop.landing import land
from gitloop.landing.promote import current_target
from gitloop.ledger import sources
from gitloop.ledger.project import Project
from gitloop.review import decide
from gitloop.tasks import naming, start, status, verify
from gitloop.tasks.guards import require_adoptable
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
    if source_tasks := sources.marked(project.store, commits):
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


def name_for_head(project: Project) -> str:
    """Return a free name for a task of the commits up to HEAD. Raise if an unfinished task already has them."""
    tip = ranges.resolve(project, "HEAD")
    for task in status.views(project, finished=False):
        if task["commit"] == tip:
            message = f"{tip[:7]} is already the task {task['name']}, which is {task['state']}"
            raise Refused(message, task["next_command"])
    subject = project.redactor.text(project.store.commit(tip).message)
    return start.unused_name(project, naming.from_goal(subject))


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
    require_adoptable(project, spec.name, checkpoint.commit, [checkpoint.base])
    ledger, task = start.record(project, spec._replace(by_hand=True), base=checkpoint.base, follows=follows)
    with ledger.hold("verify"):
        task = verify.judge(ledger, task, checkpoint, adopted=True)
    ledger.local.starting = False
    return task


def accept_and_land(project: Project, task: Task, *, override: str | None, allow_test_changes: bool) -> str:
    """Accept the task and land it. Return the landed commit."""
    decide.accept(project, task.name, commit=task.commit, override=override, allow_test_changes=allow_test_changes)
    return land.land_one(project, task.name)
