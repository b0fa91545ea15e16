"""The adapter for Claude Code."""

import json
import os
import sys
import time
from pathlib import Path

from gitloop.agents.client import Client, option
from gitloop.agents.home import Home, users_folder
from gitloop.agents.stream import Stream, StreamEvent, failure_for
from gitloop.agents.turn import Failure, Request
from gitloop.core.records.report import Usage

_READING = "Read,Grep,Glob"
_WORKING = f"{_READING},Bash,Edit,Write,NotebookEdit,Agent,Skill,TaskStop"
_WEB = "WebFetch,WebSearch"
# Leaving out the checkout's settings leaves out its instructions too.
_INSTRUCTIONS = "If the project's root has a CLAUDE.md or an AGENTS.md, read it first and follow it."


class Claude(Client):
    variables = ("ANTHROPIC_*", "CLAUDE_*")
    lost = ("No conversation found", "--resume requires a valid session")
    takes_shell = True
    reports_cost = True
    rewrites = (".claude.json",)

    def home(self, request: Request) -> Home:
        return Home(
            users_folder("CLAUDE_CONFIG_DIR", ".claude"),
            request.state / "claude",
            settings=("settings.json", "*.md", "rules", "agents", "commands", "skills", "hooks", "plugins"),
            history=("projects",),
            logins=(".credentials.json",),
        )

    def written(self, request: Request) -> dict[str, bytes]:
        account = users_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        # The client reloads its settings as it runs, so the file must be there to be made read-only.
        settings = self.home(request).users / "settings.json"
        return {path.name: path.read_bytes() if path.is_file() else b"{}" for path in (account, settings)}

    def needs(self) -> list[Path]:
        return [*super().needs(), *users_folder("CLAUDE_CONFIG_DIR", ".claude").glob("*.sh")]

    def arguments(self, request: Request) -> list[str]:
        words = ["-p", "--output-format=stream-json", "--verbose", "--setting-sources=user"]
        web = "" if request.offline else f",{_WEB}"
        if request.read_only:
            words += ["--permission-mode=dontAsk", f"--tools={_READING}{web}", f"--allowedTools={_READING}{web}"]
        else:
            words += ["--permission-mode=acceptEdits", f"--tools={_WORKING}{web}", f"--allowedTools=Bash{web}"]
            words += [f"--append-system-prompt={_INSTRUCTIONS}"]
        if request.offline or request.read_only:
            words += ["--strict-mcp-config"]
        # Given as settings, these outrank the user's. The client's own sandbox would litter the checkout.
        settings: dict[str, object] = {"autoMemoryEnabled": False}
        if request.confinement:
            settings["sandbox"] = {"enabled": False}
        if shell := self.offline_shell(request):
            settings["env"] = {"CLAUDE_CODE_SHELL_PREFIX": f"{shell} -c", "CLAUDE_CODE_SHELL": "bash"}
        words += [f"--settings={json.dumps(settings)}"]
        if not self.resumes:
            words += ["--no-session-persistence"]
        return [*words, *option("--model", request.model), *option("--resume", request.conversation)]

    def environment(self, request: Request) -> dict[str, str]:
        env = {"CLAUDE_CONFIG_DIR": str(self.home(request).ours), "DISABLE_AUTOUPDATER": "1"}
        if sys.platform == "darwin":
            # The login is in the keychain, under a name that depends on the user's folder.
            env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = os.environ.get("CLAUDE_CONFIG_DIR", "")
        return env

    def stream(self, request: Request) -> Stream:
        return _Stream(request.used or Usage())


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
                status = 429 if self._error == "rate_limit" else event["api_error_status"].number
                self.failure = failure_for(status, message, self._until)


def _usage(usage: StreamEvent) -> Usage:
    read = usage.total("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return Usage(input=read, output=usage.total("output_tokens"))
