"""The adapter for Cursor's CLI: a profile, written from its documentation."""

from collections.abc import Iterator
from pathlib import Path

from gitloop.agents import entries
from gitloop.agents.client import PROMPT_FILE, Client, option, pointer_to
from gitloop.agents.entries import Entry
from gitloop.agents.home import Home, users_folder
from gitloop.agents.stream import Stream, StreamEvent
from gitloop.agents.turn import Failure, Request


class Cursor(Client):
    variables = ("CURSOR_*",)
    hosts = ("*.cursor.sh", "*.cursor.com")
    reads_stdin = False
    rewrites = ("cli-config.json",)

    def home(self, request: Request) -> Home:
        users = users_folder("CURSOR_CONFIG_DIR", ".cursor")
        return Home(users, request.state / "cursor", settings=("cli-config.json",), history=("chats",))

    def needs(self) -> list[Path]:
        # No variable of its own moves the login.
        return [*super().needs(), users_folder("XDG_CONFIG_HOME", ".config") / "cursor" / "auth.json"]

    def arguments(self, request: Request) -> list[str]:
        words = ["-p", "--trust", "--output-format=stream-json", "--mode=ask" if request.read_only else "--force"]
        words += [*option("--model", request.model), *option("--resume", request.conversation)]
        return [*words, pointer_to(self.home(request).ours / PROMPT_FILE)]

    def environment(self, request: Request) -> dict[str, str]:
        return dict.fromkeys(("CURSOR_CONFIG_DIR", "CURSOR_DATA_DIR"), str(self.home(request).ours))

    def stream(self, request: Request) -> Stream:
        return _Stream()

    @staticmethod
    def describe(event: StreamEvent) -> Iterator[Entry]:
        calls = event["tool_call"].value
        if event["type"].text == "assistant":
            yield from entries.of_blocks(event["message"]["content"])
        elif event["subtype"].text == "started" and isinstance(calls, dict):
            for name in calls:
                yield entries.tool(StreamEvent(name).text.removesuffix("ToolCall"), event["tool_call"][name]["args"])


class _Stream(Stream):
    def read(self, event: StreamEvent) -> None:
        self.conversation = event["session_id"].text or self.conversation
        if event["type"].text == "result":
            self.finished = True
            self.text = event["result"].text
            self.failure = Failure("error", self.text or "cursor failed") if event["is_error"].value else None
