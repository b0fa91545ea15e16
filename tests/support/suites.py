"""A small pytest project whose tests count their own runs."""

from pathlib import Path

FILES, EACH = 4, 3
WHOLE = FILES * EACH
FIX = "printf '\\n\\ndef double(x):\\n    return 2 * x\\n' >> m0.py"
TEST = "printf '\\n\\ndef test_double():\\n    assert m0.double(2) == 4\\n' >> tests/test_m0.py"
BREAK = "sed -i 's/return x/return 0/' m3.py"


def counting_project(home, *options, check="python -m pytest -q", files=None):
    """Return a repository, set up. Its `ran()` gives the names of the tests that ran since it was last called."""
    log = Path(home.path, "counts", "ran")
    log.parent.mkdir()
    log.touch()
    own = {".gitignore": "__pycache__/\n", "README": "hi\n"}
    own["conftest.py"] = f"def pytest_runtest_call(item):\n    open('{log}', 'a').write(item.nodeid + '\\n')\n"
    for n in range(FILES):
        tests = (f"\n\ndef test_{k}():\n    assert m{n}.same({k}) == {k}\n" for k in range(EACH))
        own |= {f"m{n}.py": "def same(x):\n    return x\n", f"tests/test_m{n}.py": f"import m{n}\n" + "".join(tests)}
    repo = home.project(files=own | (files or {}))
    repo.git("config", "loop.writable", log.parent)
    repo.loop("init", "--check", check, *options)
    repo.land("first", "echo more >> README")

    def ran():
        names = log.read_text().split()
        log.write_text("")
        return names

    repo.ran, repo.log = ran, log
    ran()
    return repo
