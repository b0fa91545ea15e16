"""Finding a repository's forge."""

import re
import shutil
from urllib.parse import urlsplit

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import one_line
from gitloop.forge.interface import Forge
from gitloop.ledger import remotes
from gitloop.ledger.project import Project

_BY_HOST = {"gitlab": "gitlab", "gitea": "gitea", "forgejo": "gitea", "codeberg": "gitea"}


def forge_of(project: Project) -> Forge:
    """Return the forge that `loop.forge` names, or that the remote's host is named after, or else GitHub."""
    remote = remotes.code_remote(project, project.policy.default_branch)
    address = project.setting("loop.forgeurl") or page_of(project, remote.name)
    first_label = (urlsplit(address).hostname or "").partition(".")[0]
    kind = (project.setting("loop.forge") or _BY_HOST.get(first_label, "github")).lower()
    if kind == "github":
        if not project.setting("loop.forge") and first_label != "github" and not shutil.which("gh"):
            hint = "git config loop.forge gitea, or forgejo or gitlab; for GitHub, install gh"
            raise Refused(f"{remote.name} is taken to be on GitHub, and gh is not installed", hint)
        from gitloop.forge.github import GitHub

        return GitHub(project)
    if kind == "gitlab":
        from gitloop.forge.gitlab import GitLab

        return GitLab(project)
    if kind not in ("gitea", "forgejo"):
        raise BadInput(f"loop.forge is {one_line(kind)}", "git config loop.forge github, or gitea, forgejo or gitlab")
    if not address.startswith(("http://", "https://")):
        hint = "git config loop.forgeUrl https://HOST/OWNER/REPOSITORY"
        raise BadInput(f"the address of {remote.name} does not say where its forge is", hint)
    from gitloop.forge.gitea import Gitea

    return Gitea(project, address.rstrip("/"))


def page_of(project: Project, remote: str) -> str:
    """Return the address of a remote's page on its forge. One that is reached by SSH is taken to serve HTTPS too."""
    url = project.git.run("ls-remote", "--get-url", remote).strip().rstrip("/").removesuffix(".git")
    by_ssh = re.fullmatch(r"ssh://(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([^:/]+):(?!//)/?(.+)", url)
    return "https://" + "/".join(filter(None, by_ssh.groups())) if by_ssh else url
