"""The adapter for Codex."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from gitloop.agents import entries, files, offline
from gitloop.agents.client import Client, option
from gitloop.agents.entries import Entry
from gitloop.agents.home import Home, users_folder
from gitloop.agents.stream import Stream, StreamEvent, failure_for
from gitloop.agents.turn import Failure, Request
from gitloop.base.errors import BadInput
from gitloop.core.records.report import Usage

# Each of these can run something outside the client's sandbox, or widen it.
_REACHING_SETTINGS = ("mcp_servers", "plugins", "notify", "permissions", "default_permissions")
_REACHING_FEATURES = ("apps", "plugins", "browser_use", "computer_use", "image_generation", "network_proxy")


class Codex(Client):
    variables = ("OPENAI_*", "CODEX_*", "AZURE_OPENAI_*")
    hosts = ("chatgpt.com", "api.openai.com", "auth.openai.com")
    lost = ("no rollout found",)
    pairs = True
    conversation_files = "sessions/*/*/*/*.jsonl"

    def cuts_network(self) -> bool:
        return offline.nests()

    def home(self, request: Request) -> Home:
        return Home(
            users_folder("CODEX_HOME", ".codex"),
            request.state / "codex",
            settings=("*.toml", "*.md", ".env", "hooks.json", "agents", "skills"),
            history=("sessions", "*.sqlite*"),
            logins=("auth.json",),
        )

    def written(self, request: Request) -> dict[str, bytes]:
        path = self.home(request).users / "config.toml"
        try:
            config = tomlkit.parse(path.read_bytes()).unwrap() if path.is_file() else {}
        except TOMLKitError as error:
            raise BadInput(f"{path} is not valid TOML: {error}", f"fix {path}") from error
        # A checkout's own settings count only in a trusted project, and a worktree inherits trust.
        config.pop("projects", None)
        config["approval_policy"] = "never"
        if request.paired:
            config["projects"] = {str(request.cwd.resolve()): {"trust_level": "untrusted"}}
            config["check_for_update_on_startup"] = False
        limits = request.confinement
        if limits and limits.cache:
            limits.cache.mkdir(parents=True, exist_ok=True)  # The job's home folder is to lie in it.
        roots = [*limits.writable, limits.cache] if limits else []
        config["sandbox_workspace_write"] = {
            "network_access": not self._cuts(request),
            "writable_roots": [str(root) for root in roots if root and root.exists()],
        }
        if request.offline or request.read_only:
            config = {key: value for key, value in config.items() if key not in _REACHING_SETTINGS}
            config["features"] = {**config.get("features", {}), **dict.fromkeys(_REACHING_FEATURES, False)}
        if request.offline:
            config["web_search"] = "disabled"
        written = {}
        if instructions := self._instructions(request, config.get("project_doc_fallback_filenames", ())):
            written["AGENTS.override.md"] = instructions
            config["project_doc_max_bytes"] = 0  # The checkout's own may be the worker's.
        return written | {"config.toml": tomlkit.dumps(config).encode()}

    def _instructions(self, request: Request, fallbacks: Sequence[str]) -> bytes | None:
        """Return the user's instructions followed by the project's, if it has any."""
        names = ("AGENTS.override.md", "AGENTS.md")
        projects = request.base and next(filter(None, map(request.base.read, (*names, *fallbacks))), None)
        if not projects:
            return None
        users = (self.home(request).users / name for name in names)
        own = next((path.read_bytes() for path in users if path.is_file()), b"")
        return b"\n\n--- project-doc ---\n\n".join(filter(None, (own, projects)))

    def arguments(self, request: Request) -> list[str]:
        # Its sandbox is for cutting the network, or for when ours is off. A rule can lift a command out of it.
        if request.confinement is None or (request.offline and self.cuts_network()):
            mode = "read-only" if request.read_only else "workspace-write"
        else:
            mode = "danger-full-access"
        if request.paired:
            words = ["--no-daemon", f"--sandbox={mode}", *option("--model", request.model)]
            if request.conversation:
                return ["resume", *words, "--", request.conversation]
            return [*words, *self.greeting(request)]
        words = ["exec", "--json", "--skip-git-repo-check", "--ignore-rules", f"--sandbox={mode}"]
        words += option("--model", request.model)
        if not self.resumes:
            words += ["--ephemeral"]
        if request.conversation:
            words += ["resume", "--", request.conversation]
        return [*words, "-"]

    def environment(self, request: Request) -> dict[str, str]:
        return {"CODEX_HOME": str(self.home(request).ours)}

    def stream(self, request: Request) -> Stream:
        return _Stream(request, self.home(request).ours / "sessions")

    @staticmethod
    def describe(event: StreamEvent) -> Iterator[Entry]:
        item = event["item"]
        match event["type"].text, item["type"].text:
            case "item.started", "command_execution":
                yield Entry("tool", _without_shell(item["command"].text), label="shell")
            case "item.completed", "command_execution":
                yield Entry("output", item["aggregated_output"].text, failed=item["status"].text != "completed")
            case "item.completed", "agent_message":
                yield Entry("said", item["text"].text)
            case "item.completed", "reasoning":
                yield Entry("thought", item["text"].text)
            case "item.completed", "file_change":
                for change in item["changes"].items:
                    yield Entry("tool", change["path"].text, label=change["kind"].text)
            case "item.completed", "mcp_tool_call":
                yield entries.tool(item["tool"].text, item["arguments"])
            case "item.completed", "web_search":
                yield entries.tool("search", item)
            case "item.completed", "error":
                yield Entry("printed", item["message"].text)
            case "error", _:
                yield Entry("error", event["message"].text)


class _Stream(Stream):
    def __init__(self, request: Request, sessions: Path) -> None:
        super().__init__()
        self._request = request
        self._sessions = sessions

    def read(self, event: StreamEvent) -> None:
        match event["type"].text:
            case "thread.started":
                self.conversation = event["thread_id"].text or None
                # For some unknown ids it starts afresh, and the prompt alone would mean little.
                if self._request.conversation not in (None, self.conversation):
                    self.failure = self.obstacle = Failure("lost-conversation", "codex no longer has the conversation")
                    self.hopeless = True
            case _ if self.hopeless:
                pass
            case "item.started" | "item.completed" if event["item"]["type"].text != "error":
                self.obstacle = None
                if event["item"]["type"].text == "agent_message":
                    self.text = event["item"]["text"].text
            case "error":
                self.retrying(_failure(event["message"].text))
            case "turn.completed":
                self.finished = True
                self._count(event["usage"])
            case "turn.failed":
                self.failure = _failure(event["error"]["message"].text)

    def poll(self) -> None:
        """Read the usage so far from the session file. The events give it only when a turn succeeds."""
        with suppress(OSError):
            for path in self._sessions.glob("*/*/*/*.jsonl"):
                if self.conversation and path.stem.endswith(self.conversation) and not self.finished:
                    for line in files.tail(path).splitlines():
                        if b'"token_count"' in line:
                            self._count(StreamEvent.parse(line)["payload"]["info"]["total_token_usage"])

    def _count(self, total: StreamEvent) -> None:
        used = self._request.used or Usage()
        self.usage = Usage(
            input=max(total.total("input_tokens") - used.input, self.usage.input),
            output=max(total.total("output_tokens") - used.output, self.usage.output),
        )


def _without_shell(command: str) -> str:
    """Return the line that Codex gave to a shell."""
    with suppress(ValueError):
        match shlex.split(command):
            case [_, "-lc" | "-c", line]:
                return line
    return command


def _failure(message: str) -> Failure:
    """Tell the kind of failure from the words of `message`, since Codex gives its errors as prose."""
    if status := re.search(r"status:? (\d{3})\b", message):
        return failure_for(int(status[1]), message)
    if re.search(r"usage limit|rate limit", message, re.IGNORECASE):
        return Failure("limit", message, _until(message))
    if re.search(r"Missing environment variable|(log|sign) in again", message):
        return Failure("login", message)
    return failure_for(0, message)


def _until(message: str) -> float | None:
    """Return when a limit lifts, in seconds since the epoch, if `message` says.

    It gives a local time, with a date unless it is today. The seconds are cut off, so this rounds up.
    """
    when = re.search(r"again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M", message)
    if when is None:
        return None
    month, day, year, hour, minute, half = when.groups()
    try:
        date = datetime.strptime(f"{month} {day} {year}", "%b %d %Y") if month else datetime.now()
        hour_of_day = int(hour) % 12 + (12 if half == "P" else 0)
        moment = date.replace(hour=hour_of_day, minute=int(minute), second=0, microsecond=0)
        return (moment + timedelta(minutes=1)).timestamp()
    except (ValueError, OverflowError):
        return None
