"""The two files that are derived from the policy: the protected branches for the shims, and signers for stock git."""

from pathlib import Path

from gitloop.git import hooks
from gitloop.ledger.project import Project


def refresh(project: Project) -> None:
    """Rewrite the two files that are derived from the policy for the shims and for stock git, if they changed."""
    for name, text in _derived(project).items():
        if not project.holds(name, text):
            project.remember(name, text)


def _derived(project: Project) -> dict[str, str]:
    signers = [f'{key.name} namespaces="git" {key.key}' for key in project.trust.keys]
    # git reads one file of allowed signers, so ours carries the user's own along.
    theirs = hooks.users_path(project, "gpg.ssh.allowedsignersfile", "/loop/allowed_signers")
    if theirs and theirs.is_file():
        signers.insert(0, theirs.read_text(errors="surrogateescape"))
    # A shim guards every branch unless it reaches the last line.
    return {"allowed_signers": "\n".join(signers).strip(), "protected": "\n".join([*project.policy.protect, "# end"])}


def stale(project: Project) -> list[Path]:
    """Return the derived files that are not as the policy would have them."""
    wanted = _derived(project) if project.recall("clone") else {}
    return [project.local / name for name, text in wanted.items() if not project.holds(name, text)]


def install_hooks(project: Project, tool: Path, gates: tuple[str, ...] = hooks.GATES) -> None:
    """Install the shims, with the files that they read."""
    hooks.install(project, tool, gates)
    if project.initialised:  # A new server is not, until its first push.
        refresh(project)
