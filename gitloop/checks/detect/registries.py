"""Finding the hosts from which a project installs its packages."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from gitloop.base import hosts
from gitloop.checks.detect.files import Files
from gitloop.sandbox.credentials import read_settings


class Ecosystem(NamedTuple):
    manifests: str
    public: tuple[str, ...]
    # Where another registry may be named: the project's files, the user's, and their variables.
    settings: str = ""
    at_home: tuple[str, ...] = ()
    variables: str = ""


_ECOSYSTEMS = (
    Ecosystem(
        r"pyproject\.toml|setup\.py|Pipfile|[^/]*requirements[^/]*\.txt",
        ("pypi.org", "files.pythonhosted.org"),
        r"pyproject\.toml|uv\.toml|Pipfile|[^/]*requirements[^/]*\.txt",
        (".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
        r"(PIP|UV)_\w*INDEX(_URL)?",
    ),
    Ecosystem(
        r"package\.json",
        ("registry.npmjs.org",),
        r"\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml",
        (".npmrc", ".yarnrc.yml"),
        r"(?i)(npm_config|yarn_npm)_registry(_server)?",
    ),
    Ecosystem(r"yarn\.lock", ("registry.yarnpkg.com", "repo.yarnpkg.com")),
    Ecosystem(r"Cargo\.toml", ("index.crates.io", "static.crates.io"), r"config\.toml", (".cargo/config.toml",)),
    Ecosystem(r"go\.mod", ("proxy.golang.org", "sum.golang.org"), variables="GOPROXY"),
    Ecosystem(r"pom\.xml|build\.gradle(\.kts)?", ("repo.maven.apache.org", "repo1.maven.org")),
    Ecosystem(r"build\.gradle(\.kts)?", ("plugins.gradle.org", "plugins-artifacts.gradle.org", "services.gradle.org")),
    Ecosystem(r"[^/]*\.(cs|fs)proj", ("api.nuget.org",)),
    Ecosystem(r"Gemfile", ("rubygems.org", "index.rubygems.org")),
    Ecosystem(r"composer\.json", ("repo.packagist.org",)),
)
# A line that names a registry, and not a project's home page. A TOML table of sources gives it as `url`.
_NAMES_A_REGISTRY = (
    r"(?im)^(?!\s*[#;]).*(?:registry(?:server)?|index(?:-url)?|^-i|^url)\W*[ =:]\W*(?:sparse\+)?(https?://\S+)"
)


def find(project: Files) -> list[str]:
    found: list[str] = []
    for ecosystem in _ECOSYSTEMS:
        if project.matching(ecosystem.manifests) or project.folders_with(ecosystem.manifests):
            texts = [project.text(*project.matching(rf"([^/]+/)?({ecosystem.settings})"))]
            texts += [read_settings(str(Path.home() / name)) for name in ecosystem.at_home]
            urls = re.findall(_NAMES_A_REGISTRY, "\n".join(texts))
            urls += [value for name, value in os.environ.items() if re.fullmatch(ecosystem.variables, name)]
            found += [*ecosystem.public, *hosts.in_urls(" ".join(urls))]
    return list(dict.fromkeys(found))
