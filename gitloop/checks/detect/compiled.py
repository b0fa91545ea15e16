"""Finding the checks of Go, Rust, Java, .NET and CMake projects."""

import re
import shlex

from gitloop.checks.detect.files import Files, Suite


def go(project: Files) -> Suite | None:
    if "go.mod" not in project.files or not project.matching(r".*_test\.go") or not project.which("go"):
        return None
    setup = None if "vendor/modules.txt" in project.files else "go mod download"
    return Suite("go", "go test ./...", setup, r"(?i)\bgo\)? test\b", others=_in_ci(project, lint="go vet"))


def cargo(project: Files) -> Suite | None:
    if "Cargo.toml" not in project.files or not project.which("cargo"):
        return None
    # Without --no-fail-fast, one failure on the base would hide the names of the tests after it.
    members = " --workspace" if "workspace" in project.table("Cargo.toml") else ""
    others = _in_ci(project, lint="cargo clippy", format="cargo fmt(?=.*--check)")
    check = f"cargo test{members} --no-fail-fast"
    return Suite("cargo", check, "cargo fetch", r"(?i)\bcargo\)? (nex)?test\b", others=others)


def _java_tool(project: Files, name: str) -> str | None:
    if f"{name}w" in project.files and project.which("java"):
        return f"./{name}w"
    return name if project.which(name) else None


def maven(project: Files) -> Suite | None:
    if "pom.xml" not in project.files or not (mvn := _java_tool(project, "mvn")):
        return None
    # Maven and Gradle fetch their test runners only when tests run, so setup runs them and ignores the result.
    return Suite("maven", f"{mvn} -B -o test", f"{mvn} -B -q --fail-never test", r"\bmvnw?\b")


def gradle(project: Files) -> Suite | None:
    if not project.matching(r"(build|settings)\.gradle(\.kts)?") or not (gradle := _java_tool(project, "gradle")):
        return None
    gradle += " --no-daemon"
    return Suite("gradle", f"{gradle} --offline cleanTest test", f"({gradle} --continue test || true)", r"\bgradlew?\b")


def dotnet(project: Files) -> Suite | None:
    if not project.which("dotnet"):
        return None
    projects = project.matching(r".*\.(cs|fs|vb)proj")
    tests = [path for path in projects if re.search(r"(?i)Test\.Sdk|MSTest|xunit|nunit", project.read(path))]
    if not tests:
        return None
    solutions = project.matching(r"[^/]*\.slnx?")
    targets = [shlex.quote(path) for path in (solutions if len(solutions) == 1 else tests)]
    check = " && ".join(f"dotnet test {target} --no-restore" for target in targets)
    return Suite("dotnet", check, " && ".join(f"dotnet restore {target}" for target in targets), r"\bdotnet test\b")


def cmake(project: Files) -> Suite | None:
    lists = project.text(*project.matching(r"(.*/)?CMakeLists\.txt")[:50])
    has_tests = re.search(r"(?i)enable_testing|include\s*\(\s*CTest", lists)
    if "CMakeLists.txt" not in project.files or not has_tests or not project.which("cmake"):
        return None
    switches = re.findall(r"(?i)\boption\s*\(\s*(\w*TEST(?:S|ING)?)\s", project.text("CMakeLists.txt"))
    usual = [name for name in switches if not re.search(r"(?i)fuzz|bench|perf|cuda|slow|long|extra", name)]
    configure = " ".join(["cmake -S . -B build", *(f"-D{name}=ON" for name in usual[:1])])
    # Configuring is what fetches such dependencies.
    setup = None
    if "FetchContent" in lists:
        setup = f"{configure} -DFETCHCONTENT_BASE_DIR=$HOME/.cmake-deps && rm -rf build"
        configure += " -DFETCHCONTENT_BASE_DIR=$HOME/.cmake-deps -DFETCHCONTENT_FULLY_DISCONNECTED=ON"
    check = f"{configure} && cmake --build build --parallel 4 && ctest --test-dir build --output-on-failure"
    return Suite("cmake", check, setup, r"\b(cmake|ctest)\b")


def _in_ci(project: Files, **patterns: str) -> dict[str, str]:
    """Return, by name, the first plain line of the project's CI that begins as each pattern says."""
    found = {
        name: re.search(rf"(?m)\b(?:{pattern})[\w =./-]*$", project.ci or "") for name, pattern in patterns.items()
    }
    return {name: line[0].strip() for name, line in found.items() if line}
