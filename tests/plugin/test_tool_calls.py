import click
import pytest

from gitloop.cli.app import app
from gitloop.plugin import command_rights
from gitloop.plugin.tool_calls import concerns
from gitloop.plugin.user_prompts import asks_for_loop

MESSAGE = '"$(cat <<\'EOF\'\nDon\'t use "it"\n\ngit push --no-verify is bad (rm .git/hooks/pre-push)\nEOF\n)"'
REFUSED = [
    *("git push --no-verify", "git push origin main --no-veri", "/usr/bin/git -C . --no-pager push '--no-verify'"),
    *("git commit -n", "git commit -anm x", "git commit -m x -n", "git merge --no-verify topic", "git send-pack x"),
    *(
        "make && git commit -am x --no-verify 2>&1 | tail",
        "git push \\\n  --no-verify",
        "(cd src; git push --no-verify)",
    ),
    *("bash -lc 'git push --no-verify'", 'echo "$(git push --no-verify)"', "sh <<EOF\ngit push --no-verify\nEOF"),
    *("sudo -u me env A=1 timeout 5 git push --no-verify", "if true; then eval 'git push --no-verify'; fi"),
    f"git commit -m {MESSAGE} --no-verify",
    *("git -c core.hooksPath=/dev/null push", "git config core.hookspath x", "git config --unset include.path"),
    "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=x git push",
    *("rm -rf .git/hooks", "chmod -x .git/hooks/*", "echo >.git/hooks/pre-push", "cd .git/hooks && mv pre-push off"),
    *('rm "$(git rev-parse --git-path hooks)/pre-commit"', "sed -i 1d .git/hooks/pre-push", "cp x .git/hooks/pre-push"),
    *("find .git/hooks -type f -delete", "rm -r .git/refs/loop", "rm -rf .git", "tee .git/loop/seen/policy"),
    *("git update-ref -d refs/loop/policy", "git for-each-ref refs/loop | xargs -n1 git update-ref -d"),
    *("git push -f origin :refs/loop/policy", "git fetch origin '+refs/loop/*:refs/loop/*'", "git push --mirror"),
    *("git notes --ref loop remove", "git loop uninstall", "cat ~/.config/git-loop/keys/personal"),
    *("cat < ~/.config/git-loop/keys/personal", "git push &>log --no-verify", "echo $(date)#; git push --no-verify"),
]
ASKED = [
    *("git loop accept fix --land", "git-loop rework fix why", "python3 -P -m gitloop commit -m x", "git loop init"),
    *("git loop adopt x --land", "git -C sub loop policy set protect x", "uv run git-loop key rotate personal"),
    *("git loop commit -m --help", "git loop not-yet-written", "git loop $verb fix", "git config loop.passEnv TOKEN"),
]
FREE = [
    *("ls", "git status", "git push -n", "git commit -m '--no-verify'", "git commit -mno -uno", "git log -n 3"),
    *(f"git commit -m {MESSAGE}", "git commit -m 'Never `git push --no-verify`'", "git push # --no-verify"),
    *("grep -rn -- --no-verify .github", "echo git loop accept fix", "cat > notes <<EOF\ngit loop accept fix\nEOF"),
    *("cat .git/hooks/pre-push", "cp .git/hooks/pre-push /tmp/x", "chmod +x .git/hooks/commit-msg", "rm .gitignore"),
    *(
        "git config core.hooksPath",
        "git config --get loop.agent x",
        "git log refs/loop/tasks/fix",
        "rm .git/index.lock",
    ),
    *("git update-ref refs/heads/saved refs/loop/work/fix", "git notes --ref loop show", "rsync -a --exclude .git . x"),
    *("git loop", "git loop accept -h", "git loop adopt x", "git loop policy show", "git loop start x 'git loop init'"),
    *("cat ~/.config/git-loop/keys/personal.pub", "git loop status --json 2>&1 | jq .", "echo 'unclosed git"),
    "tee copy < .git/hooks/pre-push",
]


@pytest.mark.parametrize(("lines", "refused"), [(REFUSED, {True}), (ASKED, {False}), (FREE, set())])
def test_shell_lines_are_judged_by_what_they_run_and_not_by_what_they_say(lines, refused):
    judged = {line: {each.refused for each in concerns("Bash", {"command": line}, "/work")} for line in lines}
    assert {line: found for line, found in judged.items() if found != refused} == {}


def test_edits_and_patches_cannot_reach_the_hooks():
    patch = "*** Begin Patch\n*** Update File: {}\n+git push --no-verify\n*** End Patch"
    for path, count in ((".git/hooks/pre-push", 1), ("src/../.git/config", 1), ("hooks/pre-push", 0)):
        assert len(list(concerns("Edit", {"file_path": f"/work/{path}"}, "/"))) == count
        assert len(list(concerns("apply_patch", {"command": patch.format(path)}, "/work"))) == count
        assert list(concerns("Read", {"file_path": path}, "/work")) == []


def test_every_command_is_listed_as_the_agents_or_the_users():
    """Until a new command is listed in gitloop/plugin/command_rights.py, agents must ask for it."""
    context, names = click.Context(app), set()
    for name in app.list_commands(context):
        command = app.get_command(context, name)
        names |= {f"{name} {each}" for each in command.commands} if isinstance(command, click.Group) else {name}
    assert sorted(names - command_rights.ALONE - command_rights.FOR_THE_USER.keys()) == []
    assert command_rights.ALONE.isdisjoint(command_rights.FOR_THE_USER)


REQUESTS = [
    *("Do this with git loop", "Fix the login bug with git loop.", "use `git loop` to add dark mode", "/goal ship it"),
    *("The parser is not right. Use git-loop.", "Can you do this with git loop?", "git loop: add dark mode"),
    *(
        "Start a loop to fix the flaky test",
        "Loop until the tests pass",
        "Set a goal: all tests green",
        "用 git loop 修复登录",
    ),
]
OTHERS = [
    *(
        "fix this for loop",
        "The event loop hangs",
        "Call the API in a loop until it passes",
        "My goal is to learn Rust",
    ),
    *("What is git loop?", "How do I use git loop?", "Don't use git loop for this", "Fix it, but do not use git loop"),
    *("There is a bug with git loop", "run git loop status", "Add a link to git loop to the README", "/goal clear"),
    *("Write a post comparing aider with git loop", "Replace our scripts with git loop later", "/loop 5m check it"),
    *(
        'Translate "do this with git loop"',
        "Review:\n```\nuse git loop\n```",
        "start a loop at index 1",
        "不要用 git loop",
    ),
    *("loop until i reaches n", "Compare husky with git loop", "Move the file to git-loop/docs", "hello"),
]


def test_only_a_real_request_counts_as_asking_for_a_loop():
    assert [prompt for prompt in REQUESTS + OTHERS if asks_for_loop(prompt) != (prompt in REQUESTS)] == []


def test_a_search_that_would_print_the_keys_is_refused():
    searches = [
        ("Grep", {"pattern": ".", "path": "~/.config/git-loop/keys"}),
        ("Bash", {"command": "grep -r . ~/.config/git-loop"}),
    ]
    assert all(next(concerns(tool, given, "/repo")).refused for tool, given in searches)
    assert not list(concerns("Grep", {"pattern": ".", "path": "/repo/.git/hooks"}, "/repo"))
