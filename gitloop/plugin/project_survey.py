"""Reading a project: what it is made of, and what is wrong with its docs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt

from gitloop.base import user_files
from gitloop.base.errors import BadInput
from gitloop.checks.detect import detect
from gitloop.ledger.project import Project
from gitloop.plugin import project_files
from gitloop.research import skill_file

_GUIDES = r"(?i)(readme|contributing|agents|claude|gemini)(\.\w+)?|\.cursorrules|\.github/copilot-instructions\.md"
_BUILD = (
    r"(?i)(gnu)?makefile|justfile|package\.json|pyproject\.toml|setup\.(py|cfg)|tox\.ini|noxfile\.py|cargo\.toml"
    r"|go\.mod|pom\.xml|build\.gradle(\.kts)?|cmakelists\.txt|gemfile|[^/]+\.(sln|csproj)"
)
_CI = r"\.github/workflows/.*|\.gitlab-ci\.yml|\.circleci/.*|Jenkinsfile|azure-pipelines\.yml|\.pre-commit-config\.yaml"


def _listed(project: Project) -> list[str]:
    root = project_files.checkout(project)
    names = project.here.items("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return sorted(name for name in set(names) if (root / name).is_file())


def _skill_folders(root: Path) -> list[Path]:
    entries = (entry for folder in ("skills", project_files.SKILLS) for entry in sorted((root / folder).glob("[!.]*")))
    return [entry for entry in entries if not entry.is_file()]


def inspect(project: Project) -> dict[str, Any]:
    root = project_files.checkout(project)
    names = _listed(project)
    found = detect(set(names), lambda name: (root / name).read_text("utf-8-sig", "replace"))
    policy = project.policy if project.initialised else None
    return {
        "initialised": policy is not None,
        "protect": list(policy.protect) if policy else [],
        "checks": {name: check.run for name, check in policy.checks.items()} if policy else {},
        "setup": policy.setup if policy else None,
        "detected_checks": found.checks,
        "detected_setup": found.setup,
        "folders": sorted({name.partition("/")[0] for name in names if "/" in name}),
        **{
            key: list(filter(re.compile(pattern).fullmatch, names))
            for key, pattern in (("guides", _GUIDES), ("build_files", _BUILD), ("ci_files", _CI))
        },
        "skills": sorted({entry.name for entry in _skill_folders(root) if (entry / "SKILL.md").is_file()}),
    }


def audit(project: Project) -> Iterator[tuple[str, str]]:
    """Yield the place and description of each fault in the project's docs and skills."""
    root = project_files.checkout(project)
    for name in _listed(project):
        if name.lower().endswith((".md", ".markdown")) and not (root / name).is_symlink():
            yield from _dead_links(root, name)
    for folder in _skill_folders(root):
        if fault := _skill_fault(folder):
            yield str(folder.relative_to(root)), fault
    if not project.initialised:
        return
    for block in project_files.stale_blocks(project):
        if block.state != "missing":
            command = "git loop setup --force" if block.state == "edited" else "git loop setup"
            yield block.path, f"our block is {block.state}; to rewrite it: {command}"


def _dead_links(root: Path, name: str) -> Iterator[tuple[str, str]]:
    try:
        text = user_files.read(root / name).removeprefix("\ufeff")
    except BadInput as error:
        yield name, error.message
        return
    for block in MarkdownIt().enable("table").parse(text):
        line = block.map[0] + 1 if block.map else 1
        for token in block.children or ():
            if token.type in ("softbreak", "hardbreak"):
                line += 1
            link = str(token.attrs.get("href") or token.attrs.get("src") or "")
            path = unquote(re.split("[#?]", link)[0])
            if path and not re.match(r"//|[A-Za-z][\w+.-]*:", link):
                target = root / path.lstrip("/") if path.startswith("/") else (root / name).parent / path
                # A link that leaves the project is the forge's, such as ../../issues.
                if Path(os.path.normpath(target)).is_relative_to(root) and not os.path.exists(target):
                    yield f"{name}:{line}", f"dead link to {path}"


def _skill_fault(folder: Path) -> str | None:
    if not folder.exists():
        return f"broken link to {folder.readlink()}; remove it, or run: git loop setup"
    if not (folder / "SKILL.md").is_file():
        return "it has no SKILL.md"
    try:
        declared = skill_file.parse((folder / "SKILL.md").read_text("utf-8-sig"))
    except ValueError as error:
        return f"its SKILL.md cannot be read: {error}"
    return None if declared.description else "its SKILL.md has no description in its front matter"
