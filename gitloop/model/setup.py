"""Which files a setup command's result depends on."""

import re
from collections.abc import Callable, Collection

from gitloop.model.guarded import SETUP_INPUTS
from gitloop.model.paths import matcher
from gitloop.model.policy import Policy

_INSTALLS = (
    r"(\w+=\S+ )*(uv (sync|venv|pip install --python \S+ pytest)|poetry install|npm (ci|install)"
    r"|(pnpm|yarn|bun) install|cargo fetch|go mod download|dotnet restore|bundle install|composer install"
    r"|\S*python\S* -m venv|echo '\*' > \.venv/\.gitignore|(\S*python\S* -m |\S*/)?pip3? install)( [^;|&`]*)?"
)
# Copies the project's own code into the environment, where it would go stale.
_COPIES = r"--no-editable|pip3? install(?!.* -e ).* '?\.(\[|/|\s|$)"
_BUILDS = rb'"(preinstall|install|postinstall|prepare)"\s*:\s*"(?!husky)|"file:'
_COMPILED = ("*.c", "*.cc", "*.cpp", "*.h", "*.pyx", "*.pxd", "*.rs")


def inputs(policy: Policy, files: Collection[str], read: Callable[[str], bytes]) -> list[str]:
    """Reusing a setup that built the project's own code would test old code. So every file is an input, unless
    policy lists the inputs or the command is known to do nothing but install dependencies.
    """
    patterns = policy.setup_inputs
    if not patterns:
        steps = [step.strip() for step in policy.setup.split("&&")]
        installs = all(re.fullmatch(_INSTALLS, step) and not re.search(_COPIES, step) for step in steps)
        manifests = (path for path in files if path.rpartition("/")[2] == "package.json")
        if not installs or any(re.search(_BUILDS, read(path)) for path in manifests):
            return list(files)
        patterns = (*SETUP_INPUTS, *(_COMPILED if re.search("pip|uv |poetry", policy.setup) else ()))
    return list(filter(matcher(patterns), files))
