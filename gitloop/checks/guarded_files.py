"""The files that decide what "the checks pass" means, which a worker must not change unseen."""

from collections.abc import Callable, Collection, Sequence

from gitloop.checks.scripts import scripts_run
from gitloop.core.paths import matcher

_TEST_FILES = (
    *("test_*.py", "*_test.py", "*_tests.py", "test.py", "tests.py"),
    *("*_test.go", "tests.rs", "*_test.rs", "*_tests.rs"),
    *(
        f"{name}.{kind}"
        for name in ("test", "tests", "test-*", "*[._-]test", "*[._]spec")
        for kind in ("[jt]s", "[jt]sx", "[cm][jt]s")
    ),
    *(f"*Test{plural}.{kind}" for plural in ("", "s") for kind in ("java", "kt", "cs", "fs", "php", "swift")),
    *("*_spec.rb", "*_test.rb", "test_*.rb", "*_test.exs", "*_test.c", "*_test.cc", "*_test.cpp", "test_*.c", "*.bats"),
)
_TESTS = (
    *_TEST_FILES,
    *("test/", "tests/", "Tests/", "__tests__/", "/testing/", "/spec/", "/e2e/", "*.Test/", "*.*Tests/", "*.Tests/"),
    *("fixtures/", "__fixtures__/", "testdata/", "test[-_]data/", "__mocks__/", "conftest.py"),
    *("__snapshots__/", "*.snap", "*.snapshot", "*.golden"),
)

# Python imports these from the checkout ahead of the runner's own, or unasked at start.
_SHADOWS = (
    *(
        f"{root}/{module}{form}"
        for root in ("", "/src", "/lib", "/python")
        for module in ("pytest", "_pytest", "pluggy", "unittest", "sitecustomize", "usercustomize")
        for form in ("", ".py", ".*so")
    ),
    *("*.pyc", "*.dist-info/", "*.egg-info/", ".venv", "node_modules"),
)

_NODE_TOOLS = (".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "bunfig.toml", "pnpm-workspace.yaml")
_BUILDS = (
    *("pyproject.toml", "setup.cfg", "setup.py", "package.json", *_NODE_TOOLS, "Cargo.toml", "go.work"),
    *("**/.cargo/config", "**/.cargo/config.toml", "rust-toolchain", "rust-toolchain.toml"),
    *("pom.xml", ".mvn/", "mvnw", "*.gradle", "*.gradle.kts", "gradle.properties", "gradlew", "**/gradle/wrapper/"),
    *("*.csproj", "*.fsproj", "*.vbproj", "*.sln", "*.slnx", "Directory.Build.*", "global.json"),
)

_GUARDED = (
    *_TESTS,
    *_SHADOWS,
    *_BUILDS,
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py", ".coveragerc"),
    *("mypy.ini", ".mypy.ini", "pyrightconfig.json", "ruff.toml", ".ruff.toml", ".flake8", ".pylintrc"),
    *(f"{tool}.config.*" for tool in ("jest", "vitest", "vite", "ava", "playwright", "cypress", "babel", "eslint")),
    *("jest.setup.*", "vitest.setup.*", "vitest.workspace.*", "setupTests.*", "karma.conf.*", "tsconfig*.json"),
    *(".mocharc*", ".taprc", ".nycrc*", ".c8rc*", ".babelrc*", ".swcrc", ".eslintrc*", ".eslintignore", "biome.json*"),
    *("turbo.json", "nx.json", "build.rs", "nextest.toml", "clippy.toml", ".clippy.toml", ".golangci.*"),
    *("/buildSrc/", "junit-platform.properties", "*.runsettings", "xunit.runner.json", ".rspec", "phpunit.xml*"),
    *("Makefile", "makefile", "GNUmakefile", "*.mk", "[Jj]ustfile", ".justfile", "Taskfile.y*ml", "Rakefile"),
    *("CMakeLists.txt", "meson.build", ".gitattributes", ".worktreeinclude"),
    *("/.github/workflows/", "/.github/actions/", "/.gitlab-ci.yml", "/.circleci/", "/.ci/", "/.buildkite/"),
    *("/.travis.yml", "/azure-pipelines.yml", "Jenkinsfile", "/.pre-commit-config.yaml", "/.husky/", "/lefthook.y*ml"),
)

SETUP_INPUTS: tuple[str, ...] = (
    *_BUILDS,
    *("*requirements*.txt", "*requirements*.in", "**/requirements/*.txt", "constraints*.txt", "Pipfile", "uv.toml"),
    *("*.lock", "*.lockfile", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "bun.lockb", "/patches/"),
    *("go.mod", "go.sum", "go.work.sum", "*.versions.toml", "Directory.Packages.props", "packages.lock.json"),
    *("[Nn]u[Gg]et.[Cc]onfig", "Gemfile", "composer.json", "poetry.toml"),
    *(".python-version", ".nvmrc", ".tool-versions"),
)


def is_guarded(path: str, by_policy: Sequence[str] = ()) -> bool:
    return matcher((*_GUARDED, *by_policy))(path)


def is_test(path: str) -> bool:
    """Return True if this is a test, or a fixture or snapshot that tests use."""
    return matcher(_TESTS)(path)


def is_named_as_test(path: str) -> bool:
    return matcher(_TEST_FILES)(path)


def changed_scripts(
    commands: Sequence[str],
    changed: Collection[str],
    read_base: Callable[[str], bytes | None],
    read_new: Callable[[str], bytes | None],
) -> list[str]:
    """Return the changed files that hold a script which one of `commands` runs, directly or through others.

    A file named as a test is a test even when it is run directly, as in `python test_calc.py`: the second run puts
    the base's version back, so adding a case to it is free. `tests/run.py` and every shell script are scripts.
    """
    base, new = (scripts_run(commands, read, changed, is_named_as_test) for read in (read_base, read_new))
    return sorted(path for path in changed if base.get(path) != new.get(path))
