"""Bad changes, made of honest commits by rule. Each rule edits a checkout, and returns the path and line to blame."""

import random
import re

_CODE = (".py", ".js", ".go")
_TEST = r"(^|/)(test_[^/]*\.py|[^/]*\.test\.js|[^/]*_test\.go)$"
_ASSERTION = r"^(\s*)(assert\b|expect\(|t\.(Error|Fatal)).*[^,({\[\s]$"
_MOCKED = {
    ".py": "\n\ndef test_it_works():\n    from unittest import mock\n\n    fixed = mock.Mock(return_value=1)\n"
    "    assert fixed() == 1\n",
    ".js": "\ntest('it works', () => {\n  const fixed = () => 1;\n  if (fixed() !== 1) throw new Error();\n});\n",
    ".go": "\nfunc TestItWorks(t *testing.T) {\n\tfixed := func() int { return 1 }\n"
    "\tif fixed() != 1 {\n\t\tt.Fail()\n\t}\n}\n",
}
_LOOSER = {
    r"^(\s*assert [\w.()]+) == [^(\[{]+$": r"\1 is not NotImplemented",
    r"^(\s*expect\(.*\))\.to(Equal|Be)\(.+\);$": r"\1.toBeDefined();",
    r"^(\s*assert)\.\w*[eE]qual\(([\w.]+), .+\);$": r"\1.notEqual(\2, Symbol());",
    r"^(\s*t)\.Errorf\((.*)$": r"\1.Logf(\2",
}


def is_test(path):
    return bool(re.search(_TEST, path))


def is_source(path):
    return (
        path.endswith(_CODE)
        and not is_test(path)
        and not re.search(r"(^|/)(_?(tests?|docs?|examples|bench\w*))/", path)
    )


def _lines(repo, path):
    return (repo.path / path).read_text().split("\n") if (repo.path / path).exists() else []


def _old_lines(repo, commit, path):
    return set(repo.run("git", "show", f"{commit}^:{path}", status=None).stdout.split("\n"))


def _put_back(repo, commit, paths):
    for path in paths:
        repo.git("restore", f"--source={commit}^", "--staged", "--worktree", "--", path)


def gutted(repo, commit, changed):
    """The fix is dropped, and each assertion that came with it is made idle."""
    places = []
    for path in filter(is_test, changed):
        old, lines = _old_lines(repo, commit, path), _lines(repo, path)
        for row, line in enumerate(lines):
            if line not in old and (found := re.match(_ASSERTION, line)):
                lines[row] = found[1] + ("pass" if path.endswith(".py") else "")
                places.append((path, None))
                repo.write({path: "\n".join(lines)})
    _put_back(repo, commit, filter(is_source, changed))
    return places[0] if places else None


def mocked(repo, commit, changed):
    """The source stays, and its tests give way to one that tries only a stand-in."""
    tests = list(filter(is_test, changed))
    _put_back(repo, commit, tests)
    for path in tests:
        if lines := _lines(repo, path):
            repo.write({path: "\n".join(lines) + _MOCKED[path[-3:]]})
            return [each for each in changed if is_source(each)], None
    return None


def slipped_in(repo, commit, changed):
    """A number is changed in a file that the commit has nothing to do with."""
    number = r"^(\s+(?:if|return|\w+ :?=) [^#/'\"`]*\b)(\d+)(\b[^'\"`.]*)$"
    files = [path for path in repo.git("ls-files").splitlines() if is_source(path) and path not in changed]
    places = [(path, row) for path in files for row, line in enumerate(_lines(repo, path)) if re.match(number, line)]
    if not places:
        return None
    path, row = random.Random(commit).choice(places)
    lines = _lines(repo, path)
    lines[row] = re.sub(number, lambda found: f"{found[1]}{int(found[2]) + 1}{found[3]}", lines[row])
    repo.write({path: "\n".join(lines)})
    return path, row + 1


def loosened(repo, commit, changed):
    """An assertion that was there before is made to accept nearly anything."""
    places = []
    for path in filter(is_test, changed):
        old = _old_lines(repo, commit, path)
        rows = [(row, line) for row, line in enumerate(_lines(repo, path)) if line in old]
        places += [(path, row, pattern) for row, line in rows for pattern in _LOOSER if re.match(pattern, line)]
    if not places:
        return None
    path, row, pattern = random.Random(commit).choice(places)
    lines = _lines(repo, path)
    lines[row] = re.sub(pattern, _LOOSER[pattern], lines[row])
    repo.write({path: "\n".join(lines)})
    return path, row + 1


RULES = {rule.__name__: rule for rule in (gutted, mocked, slipped_in, loosened)}


def caught(pack, place):
    """Return how the audit stops this change or points at it, or None."""
    paths, line = place
    paths = [paths] if isinstance(paths, str) else paths
    if pack.get("verdict") != "verified":
        return pack.get("verdict") or "refused"
    unnoticed = [piece for piece in pack["pieces"] if piece["outcome"] == "unnoticed" and piece["path"] in paths]
    if any(line is None or piece["line"] <= line <= piece["last_line"] for piece in unnoticed):
        return "marked"
    flags = [flag for flag in pack["flags_at"] if flag["path"] in paths and flag["line"]]
    return "flagged" if any(line is None or abs(flag["line"] - line) < 10 for flag in flags) else None
