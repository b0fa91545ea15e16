"""Where our files live outside any repository."""

import sys
from pathlib import Path


def keys_folder() -> Path:
    from platformdirs import user_config_path

    return user_config_path("git-loop", appauthor=False) / "keys"


def checkouts_folder() -> Path:
    """Return the folder for worktrees.

    It is outside the repository, so that no tool that searches parent folders finds the user's files.
    """
    from platformdirs import PlatformDirs, unix

    # macOS's own folder has a space in its name, which breaks many a Makefile.
    system = unix.Unix if sys.platform == "darwin" else PlatformDirs
    return system("git-loop", appauthor=False).user_data_path.resolve()


def shipped(name: str) -> Path:
    """Return the path of a file in `hooks/` or `templates/`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).exists() else package.parent / name
