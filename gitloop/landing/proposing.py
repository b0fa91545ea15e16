"""Landing by pull request: pushing the checked branch, and opening the request."""

from collections.abc import Callable, Sequence

from gitloop.base.errors import Refused
from gitloop.base.text import one_line
from gitloop.core.records.task import Proposed
from gitloop.core.task import Task
from gitloop.git import forge
from gitloop.landing.merge_queue import Member
from gitloop.ledger import remotes
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import Remote
from gitloop.review import pack
from gitloop.team.sync import exchange, refs_of

# GitHub refuses a body of more than 65,536 characters.
_BODY_LIMIT = 60_000


class PullRequest:
    """A landing's destination: a branch on the remote, and a request to merge it. The local branch stays put."""

    final = False

    def tip(self, project: Project, target: str) -> str:
        return remotes.fetch_branch(project, target)

    def require_movable(self, project: Project, target: str, old: str, new: str) -> None:
        pass

    def deliver(self, project: Project, target: str, old: str, new: str, members: Sequence[Member]) -> bool:
        ((ledger, task),) = members
        if new == old:
            raise Refused(f"{target} on the remote already has the change of {task.name}", "git loop sync")
        adopted = LocalState(project, task.name).adopted_request
        if adopted and not task.pull_request:
            # It has a request already, and the proof covers that one's commits, squashed or not.
            ledger.append(Proposed(url=adopted))
            share(project, task)
            return True
        # The proof goes first, so that CI can judge the request as soon as it exists.
        share(project, task)
        remote = remotes.code_remote(project, target)
        head = f"refs/heads/{task.branch}"
        there = pushed_tip(remote, task)
        ours = {step.entry.event.keeps[-1] for step in task.history if step.entry.event.keeps}
        if there and there not in ours:
            raise Refused(
                f"{task.branch} on {remote.name} has commits that we did not put there",
                f"git loop adopt {task.name}-2 --pr NUMBER",
            )
        # As the user, so that their own pre-push hook, and Git LFS, run.
        project.user_checkout.run(
            "push", "--quiet", f"--force-with-lease={head}:{there}", remote.name, f"{new}:{head}", as_user=True
        )
        ledger.append(Proposed(url=_open(project, task, target)))
        LocalState(project, task.name).request = None
        share(project, task)
        return True


def share(project: Project, task: Task, between: Callable[[], None] = lambda: None) -> None:
    """Sync the policy and the task's records and checkpoints, but not its evidence."""
    exchange(Remote(project), refs_of([task.name], evidence=False), between)


def _open(project: Project, task: Task, target: str) -> str:
    """Open the task's request, or bring its body up to date. Returns its address."""
    body = _body(project, task)
    if found := forge.several(project, forge.Address, "pr", "list", "--head", task.branch, "--state", "open"):
        forge.gh(project, "pr", "edit", found[0].url, "--body-file", "-", stdin=body)
        return found[0].url
    about = ("--base", target, "--head", task.branch, f"--title={one_line(task.started.goal)}")
    url = forge.gh(project, "pr", "create", *about, "--body-file", "-", stdin=body).strip().rpartition("\n")[2]
    if not url.startswith("http"):
        raise Refused("gh pr create did not print the request's address", f"git loop land {task.name}")
    return url


def _body(project: Project, task: Task) -> str:
    built = pack.build(project, task.name, for_person=False) | {"accept_command": "git loop gate"}
    text = pack.markdown(built)
    if len(text) > _BODY_LIMIT:
        text = pack.markdown(built | {"diff": "", "since_last_audit": None})
    return text[:_BODY_LIMIT]


def pushed_tip(remote: Remote, task: Task) -> str:
    """Return the tip of the task's branch on the remote, or an empty string if it has none."""
    return remote.git("ls-remote", remote.name, f"refs/heads/{task.branch}")[1][:40]
