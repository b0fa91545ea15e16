import json

import pytest

from gitloop.checks.one_test_run import is_one_test_run


def scripts(**lines):
    return {"package.json": json.dumps({"scripts": lines})}


@pytest.mark.parametrize(
    ("line", "files", "is_one"),
    [
        ('PATH="$PWD/.venv/bin:$PATH" .venv/bin/python -m pytest -q', {}, True),
        ("cd api && uv run pytest", {}, True),
        ("cargo test --workspace --no-fail-fast", {}, True),
        ("npm test -- --verbose", scripts(test="jest"), True),
        ("cd web && pnpm test", {"web/package.json": scripts(test="vitest run")["package.json"]}, True),
        ("cargo test", {}, False),
        ("pytest; true", {}, False),
        ("pytest -qx", {}, False),
        ("go test -failfast ./...", {}, False),
        ("./run-tests", {}, False),
        ("npm test", scripts(test="jest && eslint ."), False),
        ("npm test", scripts(test="jest", posttest="eslint ."), False),
        ("npm test --workspaces", scripts(test="jest"), False),
        ("npm test", scripts(test="vitest") | {"vite.config.ts": "test: { bail: 1 }"}, False),
    ],
)
def test_which_checks_are_one_whole_test_run(line, files, is_one):
    assert is_one_test_run(line, lambda path: files[path].encode() if path in files else None) is is_one
