"""An agent's turn as a person reads it: what it said, the tools that it used, and what they gave back."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from gitloop.agents.stream import StreamEvent

# `printed` is whatever is no event: a shell line's output, or a client's warning.
Kind = Literal["said", "thought", "tool", "output", "error", "printed", "report"]

# The arguments that say what a tool was used on, under the names that the clients give them.
_SUBJECTS = ("command", "pattern", "file_path", "filePath", "path", "dir_path", "url", "query", "description")


class Entry(NamedTuple):
    kind: Kind
    text: str
    # For `tool`, its name; for `report`, its status.
    label: str = ""
    # For `output`: the tool failed.
    failed: bool = False


# An adapter's reading of one event.
Describe = Callable[[StreamEvent], Iterable[Entry]]


def tool(name: str, arguments: StreamEvent) -> Entry:
    subject = next((arguments[key].text for key in _SUBJECTS if arguments[key].text), None)
    if subject is None and arguments.value:
        subject = StreamEvent(json.dumps(arguments.value, ensure_ascii=False)).text
    return Entry("tool", subject or "", label=name)


def text_of(content: StreamEvent) -> str:
    """Return the text of a message's content, which is a string or a list of blocks."""
    return content.text or "\n".join(block["text"].text for block in content.items)


def of_blocks(content: StreamEvent) -> Iterator[Entry]:
    """Yield the entries of a message that is a list of blocks, as Claude Code, Cursor and Pi write it."""
    for block in content.items:
        match block["type"].text:
            case "text":
                yield Entry("said", block["text"].text)
            case "thinking":
                yield Entry("thought", block["thinking"].text)
            case "tool_use":
                yield tool(block["name"].text, block["input"])
            case "toolCall":
                yield tool(block["name"].text, block["arguments"])


class Reader:
    """Turns a log into entries, a few lines at a time.

    Pieces of one message are joined, so that a secret that spans them can be recognised.
    """

    def __init__(self, describe: Describe | None, *, speaks_in_pieces: bool = False) -> None:
        self._describe = describe
        self._in_pieces = speaks_in_pieces
        self._pieces: list[str] = []

    def feed(self, lines: bytes) -> Iterator[Entry]:
        printed: list[bytes] = []
        for line in lines.removesuffix(b"\n").split(b"\n"):
            event = StreamEvent.parse(line) if self._describe else StreamEvent(None)
            if not (self._describe and isinstance(event.value, dict)):
                printed.append(line)
                continue
            yield from _printed(printed)
            printed = []
            for entry in self._describe(event):
                if entry.kind == "said" and self._in_pieces:
                    self._pieces.append(entry.text)
                else:
                    yield from self.close()
                    yield entry
        yield from _printed(printed)

    def close(self) -> Iterator[Entry]:
        """Yield the message that was still coming in."""
        pieces, self._pieces = self._pieces, []
        if pieces:
            yield Entry("said", "".join(pieces))


def _printed(lines: list[bytes]) -> Iterator[Entry]:
    if lines:
        yield Entry("printed", b"\n".join(lines).decode(errors="replace"))
