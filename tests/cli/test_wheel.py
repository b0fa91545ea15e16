"""The wheel is whole: away from the checkout, it plays the demo and has its man page."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support.repo import BIN, Repo

ROOT = Path(__file__).parents[2]


def test_the_demo_passes_from_a_built_wheel(home, tmp_path):
    place, pip = tmp_path / "installed", [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    venv.create(place, symlinks=True)
    subprocess.run([*pip, "--python", place, "install", "--no-deps", *tmp_path.glob("*.whl")], check=True)
    # Our dependencies are borrowed. The editable install beside them is a .pth file, which this does not load.
    (next(place.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    home.env["PATH"] = home.env["PATH"].replace(str(BIN), str(place / "bin"))
    home.fresh = True
    user = Repo(home, home.path)
    assert user.run("python", "-c", "import gitloop; print(gitloop.__file__)").stdout.startswith(str(place))

    played = user.loop("demo").stdout
    assert all(text in played for text in ("a script, not a model", "is not accepted", "Accepted-by", "demo passed"))
    assert [path.name for path in home.path.iterdir()] == [".gitconfig"]
    if shutil.which("man"):
        assert "git loop start" in user.loop("--help").stdout
