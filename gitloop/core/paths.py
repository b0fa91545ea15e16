"""Which files a change may touch."""

import re
from collections.abc import Callable, Sequence
from fnmatch import translate
from functools import cache

_SENSITIVE = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".dev.vars"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *(".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", ".dockercfg", ".vault-token"),
    *("credentials", "credentials.json", ".credentials.json", "credentials.toml", "credentials.y*ml"),
    *("secrets.json", "secrets.toml", "secrets.y*ml", "service[-_]account*.json", "client_secret*.json"),
    *("kubeconfig", "*.tfstate", "*.tfstate.backup"),
)
_HARMLESS = ("*[._-]example", "*[._-]sample", "*[._-]template", "*.dist", "example.env", "sample.env", "*.pub")
_REBUILT = ("node_modules", "__pycache__", ".gradle", ".tox", ".nox", ".hypothesis")
_TAGS = ("CACHEDIR.TAG", "pyvenv.cfg")


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Match paths against gitignore patterns. Raises ValueError for a pattern that is not one."""
    return _matcher(tuple(patterns)) if patterns else lambda path: False


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines(patterns, backend="simple")
    # The patterns become regular expressions, in which no wildcard would match a newline.
    return lambda path: spec.match_file(path.replace("\n", "\0"))


@cache
def _names(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def is_sensitive(path: str, exempt: Sequence[str]) -> bool:
    name = path.rpartition("/")[2].lower()
    return bool(_names(_SENSITIVE).match(name)) and not _names(_HARMLESS).match(name) and not matcher(exempt)(path)


def is_rebuilt(name: str, holds: Callable[[str], bool]) -> bool:
    """Whether a tool makes this folder again by itself. Its name says so, or a tag that it holds."""
    return name in _REBUILT or name.endswith(".egg-info") or any(map(holds, _TAGS))


def exactly(path: str) -> str:
    """The pattern that matches this path alone."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path).replace("\n", "?")


def outside(scope: Sequence[str], paths: Sequence[str]) -> list[str]:
    """The paths that `scope` does not allow. An empty scope allows all."""
    allowed = matcher(scope)
    return [path for path in paths if scope and not allowed(path)]
