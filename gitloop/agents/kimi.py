"""The adapter for Kimi Code: a profile, written from its documentation."""

from collections.abc import Iterator

from gitloop.agents import entries
from gitloop.agents.client import PROMPT_FILE, Client, option, pointer_to
from gitloop.agents.entries import Entry
from gitloop.agents.home import Home, users_folder
from gitloop.agents.stream import Stream, StreamEvent, failure_for
from gitloop.agents.turn import Failure, Request


class Kimi(Client):
    variables = ("KIMI_*", "MOONSHOT_*")
    hosts = ("api.kimi.com", "auth.kimi.com", "api.moonshot.ai", "api.moonshot.cn")
    reads_stdin = False

    def home(self, request: Request) -> Home:
        return Home(
            users_folder("KIMI_CODE_HOME", ".kimi-code"),
            request.state / "kimi",
            settings=("config.toml", "AGENTS.md", "mcp.json", "rules.d", "skills", "plugins", "bin"),
            history=("sessions", "session_index.jsonl"),
            logins=("credentials/kimi-code.json",),
        )

    def arguments(self, request: Request) -> list[str]:
        words = ["-p", pointer_to(self.home(request).ours / PROMPT_FILE), "--output-format=stream-json"]
        return [*words, *option("--model", request.model), *option("--session", request.conversation)]

    def environment(self, request: Request) -> dict[str, str]:
        return {"KIMI_CODE_HOME": str(self.home(request).ours)}

    def stream(self, request: Request) -> Stream:
        return _Stream()

    @staticmethod
    def describe(event: StreamEvent) -> Iterator[Entry]:
        if event["role"].text == "assistant":
            yield Entry("said", entries.text_of(event["content"]))
            for call in event["tool_calls"].items:
                function = call["function"]
                yield entries.tool(function["name"].text, StreamEvent.parse(function["arguments"].text.encode()))
        elif event["role"].text == "tool":
            yield Entry("output", entries.text_of(event["content"]))

    def failure_in(self, status: int, stream: Stream) -> Failure | None:
        # It has no event for the last failure, only for the retries before it.
        return stream.obstacle if status else None


class _Stream(Stream):
    def read(self, event: StreamEvent) -> None:
        if event["role"].text == "assistant":
            self.text = event["content"].text
            self.finished = not event["tool_calls"].items
            self.obstacle = None
        elif event["type"].text == "session.resume_hint":
            self.conversation = event["session_id"].text or None
        elif event["type"].text == "turn.step.retrying":
            self.retrying(failure_for(event["status_code"].number, event["error_message"].text))
