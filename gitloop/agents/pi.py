"""The adapter for Pi."""

import json
import re
from collections.abc import Iterator

from gitloop.agents import entries
from gitloop.agents.client import PROVIDER_HOSTS, PROVIDER_VARIABLES, Client
from gitloop.agents.entries import Entry
from gitloop.agents.home import Home, users_folder
from gitloop.agents.stream import Stream, StreamEvent, failure_for
from gitloop.agents.turn import Failure, Request
from gitloop.base.errors import BadInput
from gitloop.core.records.report import Usage


class Pi(Client):
    variables = ("PI_*", *PROVIDER_VARIABLES)
    hosts = PROVIDER_HOSTS
    lost = ("No session found",)
    logged_out = ("No API key found",)
    takes_shell = True
    reports_cost = True
    pairs = True
    conversation_files = "sessions/*.jsonl"

    def home(self, request: Request) -> Home:
        return Home(
            users_folder("PI_CODING_AGENT_DIR", ".pi/agent"),
            request.state / "pi",
            settings=("models.json", "mcp.json", "*.md", "extensions", "skills", "prompts", "npm", "git", "bin"),
            history=("sessions",),
            logins=("auth.json",),
        )

    def written(self, request: Request) -> dict[str, bytes]:
        path = self.home(request).users / "settings.json"
        settings = StreamEvent.parse(path.read_bytes()).value if path.is_file() else {}
        if not isinstance(settings, dict):
            raise BadInput(f"{path} is not a JSON object", f"fix {path}")
        if shell := self.offline_shell(request):
            settings["shellPath"] = str(shell)
        return {path.name: json.dumps(settings).encode()}

    def arguments(self, request: Request) -> list[str]:
        sessions = self.home(request).ours / "sessions"
        words = self.greeting(request) if request.paired else ["-p", "--mode", "json"]
        words += ["--no-approve", "--session-dir", str(sessions)]
        if request.offline or request.read_only:
            words += ["--no-mcp", "--tools", "read,grep,find,ls" if request.read_only else "read,bash,edit,write"]
        if request.model:
            words += ["--model", request.model]
        if request.conversation:
            words += ["--session", request.conversation]
        if not self.resumes:
            words += ["--no-session"]
        return words

    def environment(self, request: Request) -> dict[str, str]:
        return {"PI_CODING_AGENT_DIR": str(self.home(request).ours)}

    def stream(self, request: Request) -> Stream:
        return _Stream()

    @staticmethod
    def describe(event: StreamEvent) -> Iterator[Entry]:
        message = event["message"]
        match event["type"].text, message["role"].text:
            case "message_end", "assistant":
                yield from entries.of_blocks(message["content"])
                yield Entry("error", message["errorMessage"].text)
            case "message_end", "toolResult":
                yield Entry("output", entries.text_of(message["content"]), failed=bool(message["isError"].value))


class _Stream(Stream):
    # It names the session even when it then cannot start.
    _session: str | None = None

    def read(self, event: StreamEvent) -> None:
        message = event["message"]
        if event["type"].text == "session":
            self._session = event["id"].text or None
        elif event["type"].text == "agent_start":
            self.conversation = self._session
        # A conversation's file has the first, and the events the second.
        elif event["type"].text in ("message", "message_end") and message["role"].text == "assistant":
            self._count(message["usage"])
            self.model = message["model"].text or None
            self.text = "".join(block["text"].text for block in message["content"].items)
            reason = message["stopReason"].text
            self.finished = reason != "toolUse"
            # It exits 0 after an error, and a retry can follow one.
            self.failure = _failure(message["errorMessage"].text or reason) if reason in ("error", "aborted") else None
        elif event["type"].text == "compaction_end":
            self._count(event["result"]["usage"])

    def _count(self, usage: StreamEvent) -> None:
        read = usage.total("input", "cacheRead", "cacheWrite")
        self.usage += Usage(input=read, output=usage.total("output"), cost=usage["cost"]["total"].number)


def _failure(message: str) -> Failure:
    if status := re.match(r"(?:[\w ]+ \()?(\d{3})\b", message):
        return failure_for(int(status[1]), message)
    return failure_for(429 if re.search(r"usage limit|rate limit", message, re.IGNORECASE) else 0, message)
