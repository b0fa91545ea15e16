"""What a manifest says that the project depends on."""

import re
from collections.abc import Iterable, Iterator
from posixpath import basename
from typing import Any

from gitloop.checks.manifests import Table, table

# For files that we do not parse: the groups of a match, joined, name one dependency.
_DECLARED = {
    r"go\.mod": r"(?m)^\s*(?:require\s+)?([\w.-]+\.\w+/\S+)\s+v\d\S*\s*(?://.*)?$|(=>\s*\S+)",
    r"pom\.xml": r"<dependency>\s*<groupId>([^<]+)</groupId>\s*<artifactId>([^<]+)<",
    r"build\.gradle(\.kts)?": r"""(?:[iI]mplementation|[aA]pi|Only)[\s(]*["']([\w.-]+):([\w.-]+)""",
    r".*\.((cs|fs|vb)proj|props)": r"""<Package(?:Reference|Version)\s+Include="([^"]+)""",
    r"Gemfile": r"""(?m)^\s*gem\s+["']([^"']+)""",
}


def new_dependencies(path: str, base: bytes | None, new: bytes | None) -> list[str]:
    """Return the dependencies that `new` adds, or takes from a new place. Another version of an old one is not new."""
    return sorted(declared(path, new) - declared(path, base))


def declared(path: str, content: bytes | None) -> set[str]:
    """Return each dependency's name, followed by its source when that is not the registry."""
    name = basename(path)
    text = (content or b"").decode("utf-8-sig", errors="replace")
    if name in ("package.json", "Cargo.toml", "pyproject.toml", "Pipfile"):
        return set(_listed(table(name, content), "")) - {"python"}
    if name == "setup.cfg":
        lists = [table(name, content, "options").get("install_requires", "")]
        lists += table(name, content, "options.extras_require").values()
        return requirements("\n".join(lists).splitlines())
    if name == "setup.py":
        lists = re.findall(r"""(?:install_requires|tests_require)\s*=\s*\[((?:"[^"]*"|'[^']*'|[^]"'])*)""", text)
        return requirements(found[1] for found in re.findall(r"""(["'])(.*?)\1""", "".join(lists)))
    if re.search(r"requirements[^/]*(/[^/]+)?\.(txt|in)$", path):
        return requirements(text.splitlines())
    for names, pattern in _DECLARED.items():
        if re.fullmatch(names, name):
            return {":".join(filter(None, found.groups())) for found in re.finditer(pattern, text)}
    return set()


def requirements(lines: Iterable[object]) -> set[str]:
    """Return the packages that Python requirement lines name."""
    names = set()
    for line in lines:
        if not isinstance(line, str):
            continue
        if source := re.match(r"\s*(?:-e\s+)?((?:[\w.-]+\s*@\s*)?[\w+]+://\S+)", line):
            names.add(source[1])
        elif found := re.match(r"\s*([A-Za-z0-9][\w.-]*)", line):
            names.add(re.sub(r"[_.-]+", "-", found[1]).lower())
    return names


def _listed(tables: Table, parent: str) -> Iterator[str]:
    for key, value in tables.items():
        lists = re.search(r"(?i)(dependencies|^dependency-groups|^requires|^overrides|^resolutions)$", key) or (
            (parent, key) in (("", "packages"), ("", "dev-packages"), ("uv", "sources"), ("patch", "crates-io"))
        )
        if lists and isinstance(value, list):
            yield from requirements(value)
        elif lists and isinstance(value, dict):
            for name, wanted in value.items():
                if isinstance(wanted, list) and not any("version" in row for row in wanted if isinstance(row, dict)):
                    yield from requirements(wanted)
                else:
                    source = _source(wanted)
                    yield f"{name} ({source})" if source else name
        elif isinstance(value, dict):
            yield from _listed(value, key)


def _source(wanted: Any) -> str:
    if isinstance(wanted, dict):
        return " ".join(str(wanted[key]) for key in ("package", "git", "path", "url", "registry") if key in wanted)
    return wanted if isinstance(wanted, str) and re.search(r"[:/]", wanted) else ""
