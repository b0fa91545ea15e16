"""The adapter for opencode."""

import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from gitloop.agents import entries, files
from gitloop.agents.client import PROVIDER_HOSTS, PROVIDER_VARIABLES, Client, option
from gitloop.agents.entries import Entry
from gitloop.agents.home import Home, users_folder
from gitloop.agents.stream import Stream, StreamEvent, failure_for
from gitloop.agents.turn import Failure, Request
from gitloop.core.records.report import Usage

_RETRY = re.compile(rb'timestamp=\S+ level=ERROR \S+ message="stream error" .* small=false .*?error\S*="(.*)"')


class Opencode(Client):
    variables = ("OPENCODE_*", *PROVIDER_VARIABLES)
    hosts = ("models.dev", "opencode.ai", *PROVIDER_HOSTS)
    lost = ("Session not found",)
    takes_shell = True
    reports_cost = True
    pairs = True

    def home(self, request: Request) -> Home:
        users = users_folder("XDG_DATA_HOME", ".local/share") / "opencode"
        return Home(users, request.state / "opencode" / "opencode", history=("*.db*",), logins=("auth.json",))

    def needs(self) -> list[Path]:
        config = users_folder("XDG_CONFIG_HOME", ".config") / "opencode"
        # On its first run it makes these, and stops if it cannot.
        config.mkdir(parents=True, exist_ok=True)
        for folder in (config, Path.home() / ".opencode"):
            if folder.is_dir() and not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("node_modules\npackage*.json\nbun.lock\n.gitignore\n")
        return [*super().needs(), config]

    def arguments(self, request: Request) -> list[str]:
        # With a title, it asks no model for one.
        words = ["run", "--format=json", "--title=git-loop", "--print-logs", "--log-level=ERROR"]
        if request.paired:
            words = [f"--prompt={text}" for text in self.greeting(request)]
        elif not request.read_only:
            words += ["--auto"]
        return [*words, *option("--model", request.model), *option("--session", request.conversation)]

    def environment(self, request: Request) -> dict[str, str]:
        given = StreamEvent.parse(os.fsencode(os.environ.get("OPENCODE_CONFIG_CONTENT", ""))).value
        config = {**(given if isinstance(given, dict) else {}), "snapshot": False, "autoupdate": False}
        config["instructions"] = [str(request.cwd / name) for name in ("AGENTS.md", "CLAUDE.md")]
        # Its search tools start a program from its cache, outside the shell, so they do not go with `edit`.
        working = ["read", "edit", "bash", "todowrite", "external_directory"]
        allowed = ["read", "grep", "glob", "list"] if request.read_only else working
        if not request.offline:
            allowed += ["webfetch", "websearch"]
        if request.offline or request.read_only:
            # An agent's rules come last, so they outrank the user's. Formatters and language servers are not
            # started through the shell, and load code from the checkout.
            rules = {"*": "deny", **dict.fromkeys(allowed, "allow")}
            config |= {"agent": {"git-loop": {"mode": "primary", "permission": rules}}, "default_agent": "git-loop"}
            config |= {"formatter": False, "lsp": False, "share": "disabled"}
        if shell := self.offline_shell(request):
            config["shell"] = str(shell)
        ours = self.home(request).ours
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "XDG_DATA_HOME": str(ours.parent),
            "XDG_STATE_HOME": str(ours / "state"),
            "XDG_CACHE_HOME": str(ours / "cache"),
            # It believes this over its real working directory.
            "PWD": str(request.cwd),
        }

    def stream(self, request: Request) -> Stream:
        return _Stream(request.log)

    @staticmethod
    def describe(event: StreamEvent) -> Iterator[Entry]:
        part = event["part"]
        state = part["state"]
        match event["type"].text:
            case "text":
                yield Entry("said", part["text"].text)
            case "reasoning":
                yield Entry("thought", part["text"].text)
            case "tool_use":
                yield entries.tool(part["tool"].text, state["input"])
                failed = state["status"].text == "error" or bool(state["metadata"]["exit"].number)
                yield Entry("output", state["output"].text or state["error"].text, failed=failed)
            case "error":
                yield Entry("error", event["error"]["data"]["message"].text or event["error"]["name"].text)


class _Stream(Stream):
    def __init__(self, log: Path) -> None:
        super().__init__()
        self._log = log

    def read(self, event: StreamEvent) -> None:
        self.conversation = self.conversation or event["sessionID"].text or None
        self.obstacle = None
        part = event["part"]
        match event["type"].text:
            case "step_start":
                self.text = ""
                self.finished = False
                self.failure = None
            case "text":
                self.text += part["text"].text
            case "step_finish":
                tokens = part["tokens"]
                read = tokens.total("input") + tokens["cache"].total("read", "write")
                self.usage += Usage(input=read, output=tokens.total("output", "reasoning"), cost=part["cost"].number)
                self.finished = part["reason"].text != "tool-calls"
            case "error":
                name, data = event["error"]["name"].text, event["error"]["data"]
                wait = data["responseHeaders"]["retry-after"].text
                until = time.time() + int(wait) if re.fullmatch(r"[0-9]{1,9}", wait) else None
                status = 401 if name == "ProviderAuthError" else data["statusCode"].number
                self.failure = failure_for(status, data["message"].text or name, until)

    def poll(self) -> None:
        """Look for a retry in the last log line. opencode waits as long as a service tells it to, with no event."""
        last = files.tail(self._log).rstrip().rpartition(b"\n")[2]
        if retry := _RETRY.fullmatch(last):
            message = retry[1].decode(errors="replace")
            limited = re.search(r"limit|quota|too many requests", message, re.IGNORECASE)
            self.retrying(Failure("limit" if limited else "error", f"opencode kept retrying: {message}"))
