"""Files that mix a project's dependencies with its test configuration."""

import json
import re
import tomllib
from posixpath import basename
from typing import Any

Table = dict[str, Any]

# The settings that a checkpoint may change freely, as dotted keys. Whatever is not listed is guarded.
# A `pytest11` entry point is a plugin that pytest loads unasked.
_FREE_KEYS = {
    "package.json": r"""
        \w*[dD]ependencies(Meta)? | overrides | resolutions | pnpm\.overrides | workspaces | engines | name | version
        | description | keywords | homepage | bugs | license | author | contributors | funding | repository | private
        | files | type | main | module | browser | types | typings | exports | imports | bin | sideEffects""",
    "pyproject.toml": r"""
        (?!.*\.pytest11\b) (project | dependency-groups | build-system\.(requires|build-backend)
        | tool\.(poetry | uv | flit | setuptools(?!\.cmdclass) | setuptools_scm)
        | tool\.hatch\.(build(?!.*\.hooks) | version | metadata) | tool\.pdm\.(dev-dependencies | version))""",
    "Cargo.toml": r"""
        package(?!\.(auto|build)) | (dev-|build-)?dependencies | target | features | patch | workspace(?!\.default-)
        | (lib|bin|example|bench)\.(name | path | crate-type | proc-macro) | (example|bench)\.harness""",
    "setup.cfg": r"(?!.*\.pytest11\b) (metadata | options(?!\.(test_suite|cmdclass)))",
}

# Build files that are programs cannot be taken apart, but a change to these plain declarations alone is free.
_DECLARATIONS = {
    r"pom\.xml": r"<dependency>\s*(?:<(?P<tag>\w+)>[^<]*</(?P=tag)>\s*)*</dependency>|</?dependencies>"
    r"|<(?P<version>(?:[\w.-]+\.)?version)>[^<]*</(?P=version)>",
    r"build\.gradle(\.kts)?": r"""(?m)^[ \t]*(?:\w*(?:[iI]mplementation|[aA]pi|Only)|version[ \t]*=)"""
    r"""[ \t(]*(?:"[^"$\n]*"|'[^'\n]*'|libs\.[\w.]+)\)?[ \t\r]*$""",
    r".*\.(cs|fs|vb)proj": r"<(?:Package|Project)Reference\b[^<>]*/>|</?ItemGroup>|<Version>[^<]*</Version>",
    r"setup\.py": r"""\b(?:install_requires|tests_require)\s*=\s*\[(?:\s|,|"[^"\n]*"|'[^'\n]*')*\],?"""
    r"""|\bversion\s*=\s*["'][\w.+-]*["']""",
}


def parse(path: str, content: bytes | None) -> Table:
    """Return a JSON, TOML or INI file as tables, empty when it is absent. Raises ValueError when it does not parse."""
    import configparser

    if content is None:
        return {}
    text = content.decode("utf-8-sig")
    try:
        if path.endswith((".cfg", ".ini")):
            # No section is special, so that [DEFAULT] is guarded like any other.
            ini = configparser.ConfigParser(interpolation=None, default_section="")
            ini.optionxform = str  # type: ignore[assignment, method-assign]
            ini.read_string(text)
            return {name: dict(ini[name]) for name in ini.sections()}
        parsed = json.loads(text) if path.endswith(".json") else tomllib.loads(text)
    except (configparser.Error, RecursionError) as error:
        raise ValueError(f"{path} does not parse") from error
    if not isinstance(parsed, dict):
        raise ValueError(f"{path} holds no table")
    return parsed


def table(path: str, content: bytes | None, *keys: str) -> Table:
    """Return the table under `keys`, which is empty when the file is broken or has none."""
    try:
        found: Any = parse(path, content)
    except ValueError:
        return {}
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def as_base_has_it(path: str, base: bytes | None, new: bytes | None) -> bytes | None:
    """Return a guarded file for the second run: the base's, but with the checkpoint's dependencies and packaging.

    None means that the file is absent.
    """
    name = basename(path)
    if new is None:
        return base
    if name in _FREE_KEYS:
        try:
            theirs = parse(name, new)
            merged = _merge(parse(name, base), theirs, "", re.compile(rf"(?x)({_FREE_KEYS[name]})(\.|$)"))
            return new if merged == theirs else _write(name, merged).encode()
        except (ValueError, RecursionError):
            return base
    for names, declaration in _DECLARATIONS.items():
        if base is not None and re.fullmatch(names, name):
            before, after = (re.sub(declaration.encode(), b"", content) for content in (base, new))
            return new if _filled_lines(before) == _filled_lines(after) else base
    return base


def _filled_lines(content: bytes) -> list[bytes]:
    return [line.rstrip() for line in content.splitlines() if line.strip()]


def _merge(base: Any, new: Any, key: str, free: re.Pattern[str]) -> Any:
    """Take free values from `new` and the others from `base`. None stands for a value that is absent."""
    if key in ("bin", "example", "bench") and isinstance(new, list) and all(isinstance(row, dict) for row in new):
        known = {row.get("name"): row for row in base or () if isinstance(row, dict)}
        return [_merge(known.get(row.get("name")), row, key, free) or {} for row in new]
    whole = new if free.match(key) else base
    if base == new or not all(side is None or isinstance(side, dict) for side in (base, new)):
        return whole if base != new else new
    base, new = base or {}, new or {}
    merged = {}
    for name in {**new, **base}:
        value = _merge(base.get(name), new.get(name), f"{key}.{name}" if key else name, free)
        # JSON's null is a value too: in `exports` it hides a file.
        if value is not None or (name in new and new[name] is None and base.get(name) is None):
            merged[name] = value
    # An empty table can matter: pytest reads no other file once it finds its own.
    return merged if merged or not key or whole is not None else None


def _write(name: str, tables: Table) -> str:
    if name.endswith(".json"):
        return json.dumps(tables, indent=2) + "\n"
    if name.endswith(".toml"):
        import tomlkit

        return tomlkit.dumps(tables)
    lines = []
    for section, values in tables.items():
        lines += [f"[{section}]", *(f"{key} = {value}".replace("\n", "\n    ") for key, value in values.items()), ""]
    return "\n".join(lines)
