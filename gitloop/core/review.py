"""Who may accept what.

An acceptance counts when it names the checkpoint and the evidence that were last judged, and nothing that was found
there is left unanswered. A task is accepted once enough different auditors have given one, each group of code owners is
among them, and CI has seen its checks pass, as far as policy asks for these. An owner's override can waive all three.

With `independent_auditor`, an author's acceptance is not among them. The authors are whoever started the task or set
its agent to work, whoever checkpointed an edit, and whoever its commits name. Adopting another person's commits from a
remote makes nobody an author.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from gitloop.core import code_owners, verdict
from gitloop.core.code_owners import Group
from gitloop.core.policy import Key, Policy
from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry
from gitloop.core.task import FINISHED, Acceptance, Task

# In an override, these waive the rules of review, and missing skill files or required files. No check has such a name.
RULES, EVIDENCE = "policy:review", "task:evidence"


def obstacle(task: Task, decided: r.Decided) -> str | None:
    """Return why this acceptance would not count, if it would not."""
    checked = task.checked
    if task.steps and (missing := task.steps.missing((task.base, task.commit))):
        return missing
    if task.feedback:
        return "it has undelivered feedback"
    if checked is None or task.state in (*FINISHED, "running", "blocked", "rework"):
        return f"it is {task.state}, with no verified checkpoint"
    if (decided.commit, decided.manifest) != (checked.commit, checked.manifest):
        return f"its checkpoint is now {checked.commit[:7]}"
    if not is_answered(checked, {*decided.waives, *task.waived}):
        return checked.reason
    if decided.agent and verdict.of(checked.problems, checked.trial, checked.test_changes) != "verified":
        return "an agent may accept only verified work"
    if checked.test_changes and not decided.allow_test_changes:
        return f"its checks alone cannot vouch for it: {'; '.join(checked.test_changes)}"
    return None


def is_answered(checked: r.Checked, waived: Collection[str]) -> bool:
    """Return True if the verdict found no fault that is not waived."""
    excused = checked.missing_evidence if EVIDENCE in waived else ()
    return set(checked.problems) <= set(excused) and all(result.name in waived for result in checked.failed)


def waivable(checked: r.Checked) -> tuple[str, ...]:
    """Return the names of the verdict's faults that an owner can waive: failed checks, and missing evidence."""
    failed = tuple(result.name for result in checked.failed)
    return (*failed, EVIDENCE) if checked.missing_evidence else failed


def excuses_a_new_fault(task: Task, override: r.Decided) -> bool:
    """Return True if it waives a fault that no earlier override did.

    To excuse a failing check is not to do without review, so that takes an override of its own.
    """
    return not set(override.waives) <= task.waived


def may_fall_short(task: Task, signer: Key, decided: r.Decided, policy: Policy) -> bool:
    """Return True if policy would ask for more than this acceptance, or the code owners may have changed since."""
    own = Acceptance("", signer, decided, by_author=False)
    with_it = replace(task, acceptances=[*task.acceptances, own])
    return lacking(with_it, policy) is not None or (task.state == "accepted" and policy.code_owners)


def needs_a_person(task: Task) -> bool:
    """Return True if a person blocked the task, or sent this very work back. No agent may overrule that."""
    marks = {checked.commit: _marks(checked) for checked in task.verdicts}
    events = (step.entry.event for step in task.history)
    decisions = (event for event in events if isinstance(event, r.Decided) and not event.agent)
    for decided in decisions:
        is_same_work = marks.get(decided.commit, {decided.commit}) & marks.get(task.commit, {task.commit})
        if decided.decision == "BLOCKED" or (decided.decision == "REWORK" and is_same_work):
            return True
    return False


def _marks(checked: r.Checked) -> set[str]:
    """Return what identifies a piece of work: its commit, its tree, and its diff, which outlives a change of base."""
    marks = {checked.commit, *(file.sha256 for file in checked.evidence if file.path.endswith("/diff.patch"))}
    return marks | {checked.trial.tree} if checked.trial else marks


def lacking(task: Task, policy: Policy) -> str | None:
    """Return what policy still asks for before it is accepted."""
    if task.checked is None or not has_quorum(task.acceptances, policy):
        return "policy asks for another auditor's acceptance"
    if RULES in task.waived:
        return None
    if groups := unheard_owners(task, policy):
        return f"a code owner must accept it: {code_owners.in_words(groups)}"
    if policy.require_ci and not _passed_in_ci(task, policy):
        return "policy asks for its checks to pass in CI"
    return None


def has_quorum(acceptances: Iterable[Acceptance], policy: Policy) -> bool:
    given = list(acceptances)
    return any(RULES in each.decided.waives for each in given) or len(deciders(given, policy)) >= policy.acceptances


def unheard_owners(task: Task, policy: Policy) -> list[Group]:
    """Return the groups of code owners in its verdict of which nobody has accepted."""
    if not policy.code_owners or task.checked is None:
        return []
    heard = code_owners.names(deciders(task.acceptances, policy), policy)
    return [group for group in task.checked.owners if heard.isdisjoint(group)]


def may_sign(task: Task, keys: Collection[str], policy: Policy) -> bool:
    """Return True if these keys' word is enough for a commit that content cannot prove.

    With code owners that takes all who accepted, since the gate lets the commit change whatever any of them owns.
    """
    own = [each for each in task.acceptances if each.signer.key in keys]
    if any(RULES in each.decided.waives for each in own):
        return True
    if policy.code_owners and (RULES in task.waived or deciders(own, policy) != deciders(task.acceptances, policy)):
        return False
    return has_quorum(own, policy)


def is_as_accepted(before: Task, task: Task) -> bool:
    """Return True if a task that was moved has passed, and raises no question that its auditor has not answered."""
    old, new = before.checked, task.checked
    if not (old and new) or task.state not in ("verified", "needs-review"):
        return False
    # A person's own commits are squashed by the join, under a message that nobody has seen.
    return not old.has_own_commits and set(new.test_changes) <= set(old.test_changes)


def may_be_renewed(task: Task, policy: Policy) -> bool:
    """Return True if it was accepted in person, with nothing waived, and a new checkpoint would need no run in CI."""
    is_second_hand = any(each.decided.agent or each.decided.account for each in task.acceptances)
    return not (is_second_hand or task.waived or policy.require_ci)


def awaited(task: Task, policy: Policy) -> set[str]:
    """Return the people whose acceptance would bring it nearer to being accepted."""
    given = deciders(task.acceptances, policy)
    lacks_quorum = not has_quorum(task.acceptances, policy)
    unheard = {name for group in unheard_owners(task, policy) for name in group}
    found = set()
    for key in policy.keys:
        if "auditor" not in key.roles or key.person in given:
            continue
        if policy.independent_auditor and _had_a_hand(task, key, None):
            continue
        if lacks_quorum or not unheard.isdisjoint(code_owners.names([key.person], policy)):
            found.add(key.person)
    return found


def deciders(acceptances: Iterable[Acceptance], policy: Policy) -> set[str]:
    """Return the people, and the agents, whose acceptances count."""
    found = set()
    for _, signer, decided, by_author in acceptances:
        if by_author and policy.independent_auditor:
            continue
        if decided.account:
            if policy.forge_approvals and (person := policy.person_of(decided.account, or_former=True)):
                found.add(person)
        elif decided.agent is None:
            found.add(signer.person)
        elif decided.agent in policy.agent_auditors:
            found.add(f"agent:{decided.agent}")
    return found


def _passed_in_ci(task: Task, policy: Policy) -> bool:
    """Return True if CI saw each of the policy's checks that the checkpoint had pass on that tree."""
    trial = task.checked.trial if task.checked else None
    if trial is None:
        return True
    commands = {check.run for check in policy.checks.values()}
    wanted = {
        result.command for result in trial.results if result.command in commands and result.name not in task.waived
    }
    same = (run for run in task.ci_runs if (run.tree, run.setup) == (trial.tree, trial.setup))
    return wanted <= {result.command for run in same for result in run.results if result.passed}


def is_author(task: Task, signer: Key, decided: r.Decided, policy: Policy, *, old_rules: bool = False) -> bool:
    """Return True if whoever makes this decision had a hand in the change. Format 1 knew only who started it."""
    if decided.account:
        person = policy.person_of(decided.account, or_former=True) or decided.account
        started_it = person == task.starter.person and not task.started.by_hand
        return started_it or not task.authors.isdisjoint((person.lower(), f"@{decided.account.lower()}"))
    if old_rules:
        return _started_it(task, signer) and decided.agent is None
    if decided.agent:
        started_it = decided.agent == task.started.starter_agent and not task.started.by_hand
        return started_it or agent_author(decided.agent) in task.authors
    return _had_a_hand(task, signer, decided.email)


def _started_it(task: Task, signer: Key) -> bool:
    return signer.person == task.starter.person or signer.key == task.started.starter


def _had_a_hand(task: Task, signer: Key, email: str | None) -> bool:
    if _started_it(task, signer) and not task.started.by_hand:
        return True
    return any(name.lower() in task.authors for name in (signer.person, signer.key, email) if name)


def new_authors(task: Task, entry: Entry) -> set[str]:
    """Return those who become authors by this record, which `task` has yet to take in."""
    event, signer = entry.event, entry.signer.person
    names = list(event.authors) if isinstance(event, r.OnCommit) else []
    match event:
        case r.RoundBegan():
            names += [signer, agent_author(event.agent)]
        case r.Configured() if event.worker != task.worker:
            names.append(signer)
        case r.Checked(fetched=True):
            pass
        case r.Judged() if event.commit != task.commit:
            names.append(signer)
    return {name.lower() for name in names}


def are_anothers(commit_authors: Collection[str], adopter: Collection[str], policy: Policy) -> bool:
    """Return True if each commit names a person of the policy, and none names the adopter."""
    known = [*(key.person for key in policy.keys), *policy.accounts.values()]
    others = {name.lower() for name in known} - {name.lower() for name in adopter}
    return bool(commit_authors) and all(author.lower() in others for author in commit_authors)


def agent_decided(acceptances: Iterable[Acceptance]) -> bool:
    """Return True if an agent accepted: in its own name, or from its shell with no word from the user."""
    return any(each.decided.via == "agent" and not each.decided.confirmed for each in acceptances)


def agent_author(name: str) -> str:
    """Return an agent's name among a task's authors. No person's name has a space."""
    return f"agent {name.lower()}"


def concerned(task: Task, policy: Policy) -> set[str] | None:
    """Return the people who can move a task on, in lower case. None: anyone can."""
    if task.state in FINISHED or len({key.person for key in policy.keys}) == 1:
        return None
    if task.state in ("verified", "needs-review") or (task.acceptances and task.state != "accepted"):
        people = awaited(task, policy)
    elif task.state == "awaiting-approval":
        people = {key.person for key in policy.keys if "auditor" in key.roles}
    else:
        people = {task.starter.person, *task.authors, *deciders(task.acceptances, policy)}
    return {person.lower() for person in people}
