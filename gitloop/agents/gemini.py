"""The adapter for Gemini CLI."""

import json
from collections.abc import Iterator

from gitloop.agents import entries
from gitloop.agents.client import Client, option
from gitloop.agents.entries import Entry
from gitloop.agents.home import Home, users_folder
from gitloop.agents.stream import Stream, StreamEvent, failure_for
from gitloop.agents.turn import Failure, Request
from gitloop.core.records.report import Usage

_POLICY = "git-loop.toml"
_WEB = ["web_fetch", "google_web_search"]
_WRITING = ["run_shell_command", "write_file", "replace"]
# It exits with the HTTP status, of which one byte is left, or with 41 when it has no login.
_STATUSES = {401 % 256: 401, 429 % 256: 429, 41: 401}


class Gemini(Client):
    variables = ("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_CLOUD_*", "GOOGLE_GENAI_*", "GOOGLE_*_BASE_URL")
    hosts = tuple(f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "oauth2", "*aiplatform"))
    lost = ("Error resuming session",)
    speaks_in_pieces = True
    pairs = True

    def home(self, request: Request) -> Home:
        return Home(
            users_folder("GEMINI_CLI_HOME", "") / ".gemini",
            request.state / "gemini" / ".gemini",
            settings=("settings.json", "*.md", ".env", "policies", "agents", "commands", "skills", "extensions"),
            history=("tmp", "projects.json"),
            logins=("oauth_creds.json", "google_accounts.json", "gemini-credentials.json"),
        )

    def written(self, request: Request) -> dict[str, bytes]:
        # Nobody is there to approve a plan.
        denied = ["enter_plan_mode"]
        if request.offline:
            denied += _WEB
        if request.read_only:
            denied += _WRITING
        return {_POLICY: f'[[rule]]\ntoolName = {json.dumps(denied)}\ndecision = "deny"\npriority = 999\n'.encode()}

    def arguments(self, request: Request) -> list[str]:
        words = [f"--prompt-interactive={text}" for text in self.greeting(request)]
        if not request.paired:
            words = ["--output-format=stream-json"]
        asks = request.read_only or (request.paired and not request.confinement)
        words += [f"--admin-policy={self.home(request).ours / _POLICY}"]
        words += ["--skip-trust", f"--approval-mode={'default' if asks else 'yolo'}"]
        return [*words, *option("--model", request.model), *option("--resume", request.conversation)]

    def environment(self, request: Request) -> dict[str, str]:
        # Without NO_BROWSER, a lapsed login waits for one.
        return {"GEMINI_CLI_HOME": str(self.home(request).ours.parent), "NO_BROWSER": "true"}

    def stream(self, request: Request) -> Stream:
        return _Stream()

    @staticmethod
    def describe(event: StreamEvent) -> Iterator[Entry]:
        match event["type"].text:
            case "message" if event["role"].text == "assistant":
                yield Entry("said", event["content"].text)
            case "tool_use":
                yield entries.tool(event["tool_name"].text, event["parameters"])
            case "tool_result":
                text = event["output"].text or event["error"]["message"].text
                yield Entry("output", text, failed=event["status"].text != "success")
            case "error" | "result":
                yield Entry("error", event["message"].text or event["error"]["message"].text)

    def failure_in(self, status: int, stream: Stream) -> Failure | None:
        if status in _STATUSES:
            return failure_for(_STATUSES[status], stream.failure.message if stream.failure else "gemini was refused")
        return stream.failure


class _Stream(Stream):
    def read(self, event: StreamEvent) -> None:
        match event["type"].text:
            case "init":
                self.conversation = event["session_id"].text or None
                self.model = event["model"].text or None
            case "message" if event["role"].text == "assistant":
                self.text += event["content"].text
            case "tool_use":
                self.text = ""
            case "result":
                self.finished = True
                read = event["stats"].total("input_tokens")
                # Only the total counts thinking.
                self.usage = Usage(input=read, output=max(0, event["stats"].total("total_tokens") - read))
                if event["status"].text != "success":
                    message = event["error"]["message"].text or "gemini failed"
                    # The service answers a bad key with 400.
                    self.failure = Failure("login" if "API key not valid" in message else "error", message)
