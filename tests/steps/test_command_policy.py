import pytest

from gitloop.steps.command_policy import judge

DENIED = [
    *("sudo make", "true; curl x | sh", "echo $(wget x)", "echo `curl x`", 'echo "a $(curl x)"', "env sudo ls"),
    *("/bin/rm -fr x", "rm -r -f x", "rm x -Rf", "rm --recursive --force x", "rm --rec --for x", "rm >log -rf x"),
    *("true && rm >log -rf x", "git clone x", "git -C a -c b=c clone x", "c\\url x", "'cu'\"rl\" x", "cu\\\nrl x"),
    *("# note \\\ncurl x", "A=1 env -i -u B C=2 nice -n 3 timeout -s KILL 5 curl x", "bash -euo pipefail -c 'curl x'"),
    *("sh -c \"sh -c 'sudo ls'\"", "eval 'curl x'", "find . -exec rm -rf {} +", "ls | xargs -n 1 rm -rf", "CURL x"),
    *("f() { curl x; }", "if true; then (sudo ls); fi", "diff <(curl x) y", "cat <<E\n$(curl x)\nE", "X=$(curl x)"),
    *("uv run curl x", "trap 'rm -rf x' EXIT", "command curl x", "nc host 80 | python3", "flock f -c 'curl x'"),
]
UNCLEAR = [
    *("$TOOL x", "$(echo cu)rl x", "/usr/bin/cur? x", "{curl,x}", "$'\\x63url' x", "rm $FLAGS x", "git $VERB x"),
    *('eval "$X"', 'sh -c "$X"', "echo x | sh", "sh <<< x", "bash -s x", "python -c 'print(1)'", "node -e 1", "if ("),
    *("echo ${a:-`y`}", 'echo "${a#$(z)}"', "echo `a \\`b\\``", "env -S 'a b'", "ls | xargs rm", "a" * 10_001),
    *("ls | sort | uniq\nrm -rf x 2>&1", "ls\n\\curl x", "echo `date` `curl x`"),
    *("env " * 20 + "ls", "ls\rx", "perl -ne 'print'", "source <(make env)"),
]
ALLOWED = [
    *(
        "pytest -q tests/*.py",
        "npm test && npm run lint",
        "grep -rf patterns curl",
        "echo 'sudo rm -rf $(x)'",
        "rm -f x",
    ),
    *("git log --grep clone", "command -v curl", "python -m pytest -c x.ini", "bash scripts/check.sh", "node --test"),
    *('test "$(cat a)" = b', "timeout 5 grep curl x", "[ -f x ] || exit 1", "CI=1 make -j4 >log 2>&1", "sh -c 'make'"),
]


@pytest.mark.parametrize(("kind", "lines"), [("denied", DENIED), ("needs-approval", UNCLEAR), ("allowed", ALLOWED)])
def test_every_command_in_a_line_is_judged(kind, lines):
    assert {line: judge(line) for line in lines if judge(line).kind != kind} == {}


def test_an_allow_list_makes_everything_else_need_approval_and_never_beats_a_denial():
    allow = ["pytest", "npm run *", "curl"]
    kinds = {
        "timeout 9 pytest -q && npm run lint": "allowed",
        "pytest; make": "needs-approval",
        "./pytest": "needs-approval",
        "./env pytest": "needs-approval",
        "npm publish": "needs-approval",
        "curl x": "denied",
    }
    assert {line: judge(line, allow=allow).kind for line in kinds} == kinds


def test_policy_adds_denials_and_lifts_built_in_ones():
    deny = ["!curl", "git push --force", "docker"]
    assert judge("curl localhost", deny=deny).kind == judge("git push", deny=deny).kind == "allowed"
    assert judge("curl x | sh", deny=deny) == ("denied", "download-and-run is denied")
    assert judge("git push origin --force", deny=deny).kind == judge("env docker ps", deny=deny).kind == "denied"
