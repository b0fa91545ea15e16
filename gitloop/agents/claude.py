"""The adapter for Claude Code."""

import glob
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from gitloop.agents import claude_guidance, entries
from gitloop.agents.client import Client, option
from gitloop.agents.entries import Entry
from gitloop.agents.home import Home, users_folder
from gitloop.agents.stream import Stream, StreamEvent, failure_for
from gitloop.agents.turn import Failure, Request
from gitloop.core.records.report import Usage

_READING = "Read,Grep,Glob"
_WORKING = f"{_READING},Bash,Edit,Write,NotebookEdit,Agent,Skill,TaskStop"
_ASKING = "AskUserQuestion,EnterPlanMode,ExitPlanMode"
_WEB = "WebFetch,WebSearch"
# What the user's folder holds of other conversations, and of their login.
_PRIVATE = (
    *(".credentials.json", "projects", "history.jsonl", "sessions", "session-env", "shell-snapshots", "file-history"),
    *("todos", "tasks", "plans", "debug", "paste-cache", "backups", "ide", "statsig", "telemetry"),
)
_STATUSES = {"rate_limit": 429, "billing_error": 402}
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("bedrock*.amazonaws.com", "sts*.amazonaws.com"),
    "CLAUDE_CODE_USE_VERTEX": ("*aiplatform.googleapis.com", "oauth2.googleapis.com"),
    "CLAUDE_CODE_USE_FOUNDRY": ("*.services.ai.azure.com",),
}


class Claude(Client):
    variables = ("ANTHROPIC_*", "CLAUDE_*")
    hosts = ("api.anthropic.com", "platform.claude.com")
    lost = ("No conversation found", "--resume requires a valid session")
    takes_shell = True
    reports_cost = True
    pairs = True
    rewrites = (".claude.json",)
    conversation_files = "projects/*/*.jsonl"

    def home(self, request: Request) -> Home:
        users = users_folder("CLAUDE_CONFIG_DIR", ".claude")
        usual = ("settings.json", "*.md", "*.sh", "rules", "agents", "commands", "skills", "hooks", "plugins")
        return Home(
            users,
            request.state / "claude",
            settings=(*usual, *map(glob.escape, _mentioned(users))),
            history=("projects",),
            logins=(".credentials.json",),
            keychain=_keychain_item() if sys.platform == "darwin" else None,
        )

    def written(self, request: Request) -> dict[str, bytes]:
        users = self.home(request).users
        account = users_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        # The client reloads its settings as it runs, so the file must be there to be made read-only.
        own = {path.name: _read(path) or b"{}" for path in (account, users / "settings.json")}
        if request.paired:
            own[account.name] = _trusting(own[account.name], request.cwd)
        return own | claude_guidance.files(request.base, _read(users / "CLAUDE.md")) if request.base else own

    def service_hosts(self, request: Request) -> list[str]:
        settings = _read(self.home(request).users / "settings.json").decode(errors="replace")
        clouds = [host for name, own in _CLOUDS.items() if os.environ.get(name) or name in settings for host in own]
        return [*super().service_hosts(request), *clouds]

    def arguments(self, request: Request) -> list[str]:
        words = self.greeting(request) if request.paired else ["-p", "--output-format=stream-json", "--verbose"]
        words += ["--setting-sources=user"]
        web = "" if request.offline else f",{_WEB}"
        if request.read_only:
            words += ["--permission-mode=dontAsk", f"--tools={_READING}{web}", f"--allowedTools={_READING}{web}"]
        elif request.paired and not request.confinement:
            words += [f"--tools={_WORKING},{_ASKING}{web}"]  # With no sandbox, it asks as the user has set it to.
        else:
            tools = f"{_WORKING},{_ASKING}" if request.paired else _WORKING
            # `acceptEdits` refuses such files as .npmrc and .vscode/. In our sandbox, only the deny rules need hold.
            mode = "bypassPermissions" if request.confinement else "acceptEdits"
            words += [f"--permission-mode={mode}", f"--tools={tools}{web}", f"--allowedTools=Bash{web}"]
        if request.offline or request.read_only:
            words += ["--strict-mcp-config"]
        # Given as settings, these outrank the user's. The client's own sandbox would litter the checkout.
        settings: dict[str, object] = {"autoMemoryEnabled": False}
        users_settings = _read(self.home(request).users / "settings.json")
        if denied := claude_guidance.denied(request.base, users_settings, request.cwd):
            settings["permissions"] = {"deny": denied}
        if request.confinement:
            settings["sandbox"] = {"enabled": False}
            settings["skipDangerousModePermissionPrompt"] = True
        if shell := self.offline_shell(request):
            settings["env"] = {"CLAUDE_CODE_SHELL_PREFIX": f"{shell} -c", "CLAUDE_CODE_SHELL": "bash"}
        words += [f"--settings={json.dumps(settings)}"]
        if not (self.resumes or request.paired):
            words += ["--no-session-persistence"]
        return [*words, *option("--model", request.model), *option("--resume", request.conversation)]

    def environment(self, request: Request) -> dict[str, str]:
        env = {"CLAUDE_CONFIG_DIR": str(self.home(request).ours), "DISABLE_AUTOUPDATER": "1"}
        # Its own two minutes for a command would cut `git loop check` short.
        limits = {name: str(int(request.timeout * 1000)) for name in ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS")}
        env |= {name: limit for name, limit in limits.items() if name not in os.environ}
        if request.confinement:
            env["IS_SANDBOX"] = "1"  # Without it, root may not bypass permissions.
        return env

    def stream(self, request: Request) -> Stream:
        return _Stream(request.used or Usage())

    @staticmethod
    def describe(event: StreamEvent) -> Iterator[Entry]:
        content = event["message"]["content"]
        match event["type"].text:
            case "assistant":
                yield from entries.of_blocks(content)
            case "user":
                for block in content.items:
                    yield Entry("output", entries.text_of(block["content"]), failed=bool(block["is_error"].value))
            case "system" if event["subtype"].text == "api_retry":
                yield Entry("error", f"retrying: {event['error'].text}")
            case "result":
                yield from (Entry("error", error.text) for error in event["errors"].items)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _trusting(account: bytes, checkout: Path) -> bytes:
    """Return the user's account file, with the checkout trusted. None of the checkout's settings is loaded anyway."""
    known = StreamEvent.parse(account).value
    trusted = {"projects": {str(checkout.resolve()): {"hasTrustDialogAccepted": True}}}
    return json.dumps((known if isinstance(known, dict) else {}) | trusted).encode()


def _mentioned(users: Path) -> list[str]:
    """Return the entries of the user's folder that their settings or instructions name, as a hook's script is."""
    text = b"\n".join(map(_read, (users / "settings.json", *users.glob("*.md")))).decode(errors="replace")
    names = re.findall(rf"(?:{re.escape(users.name)}/|CLAUDE_CONFIG_DIR\W*/|(?<!\S)@(?:\./)?)([\w.-]+)", text)
    return [name for name in dict.fromkeys(names) if name not in _PRIVATE and not name.startswith(".")]


def _keychain_item() -> str:
    """Return the name under which macOS keeps the login. It depends on the user's folder, if they have moved that."""
    folder = os.environ.get("CLAUDE_CONFIG_DIR")
    return "Claude Code-credentials" + (f"-{hashlib.sha256(folder.encode()).hexdigest()[:8]}" if folder else "")


class _Stream(Stream):
    def __init__(self, used: Usage) -> None:
        super().__init__()
        self._used = used
        self._counted: set[str] = set()
        self._error = ""
        self._until: float | None = None

    def read(self, event: StreamEvent) -> None:
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                self.conversation = event["session_id"].text or None
                self.model = event["model"].text or None
            case "system", "api_retry":
                delay = event["retry_delay_ms"].number / 1000
                status = event["error_status"].number
                obstacle = failure_for(status, f"claude kept retrying: {event['error'].text}", time.time() + delay)
                self.retrying(obstacle, delay)
                # The first retries may be with a refreshed token. More cannot help.
                if status == 401 and event["attempt"].number > 2:
                    self.hopeless = True
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                self._until = limit["resetsAt"].number if limit["status"].text == "rejected" else None
            case "assistant", _:
                self.obstacle = None
                self._error = event["error"].text
                # A message comes once for each of its blocks.
                if (name := event["message"]["id"].text) not in self._counted:
                    self._counted.add(name)
                    self.usage += _usage(event["message"]["usage"])
            case "result", _:
                self._finish(event)

    def _finish(self, event: StreamEvent) -> None:
        self.finished = True
        self.text = event["result"].text
        self.failure = None
        # `modelUsage` and the cost are totals for the conversation, with subagents. `usage` is neither.
        by_model = event["modelUsage"].value
        models = [StreamEvent(model) for model in by_model.values()] if isinstance(by_model, dict) else []
        read = sum(model.total("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens") for model in models)
        written = sum(model.total("outputTokens") for model in models)
        own = _usage(event["usage"])
        cost = event["total_cost_usd"].number
        self.usage = Usage(
            input=max(read - self._used.input, own.input, self.usage.input),
            output=max(written - self._used.output, own.output, self.usage.output),
            cost=cost - self._used.cost if cost >= self._used.cost else cost,
        )
        if event["is_error"].value or event["subtype"].text != "success":
            message = self.text or " ".join(error.text for error in event["errors"].items) or event["subtype"].text
            if self._error == "authentication_failed":
                self.failure = Failure("login", message)
            else:
                status = _STATUSES.get(self._error, event["api_error_status"].number)
                self.failure = failure_for(status, message, self._until)


def _usage(usage: StreamEvent) -> Usage:
    read = usage.total("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return Usage(input=read, output=usage.total("output_tokens"))
