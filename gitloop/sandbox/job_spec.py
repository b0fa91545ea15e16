"""What a keeper is told to do, and what it reports."""

from typing import Literal, TypedDict

from gitloop.sandbox.jobs import Ending

# The ending, the status, the seconds, and the words that the job's side wrote before it started.
Result = tuple[Ending, int, float, str]

# `keep` is read-only inside a writable folder. `private` is empty and writable, where there are mounts.
# Only there, too, do `link` and `alias` show something else at a path, and `copy` a folder whose changes are lost.
Access = Literal["read", "write", "keep", "hide", "private", "link", "alias", "copy"]
# A real path, what may be done under it, and what stands in for it. A deeper layer overrides a shallower one.
Layer = tuple[str, Access, str]


class JobSpec(TypedDict):
    argv: list[str]
    cwd: str
    env: dict[str, str]
    timeout: float
    # The name of a variable that the job's processes inherit.
    marker: str
    backend: str | None
    # Whether the job gets mounts and a network of its own.
    mounts: bool
    network: bool
    # The ports to open in that network, for the gateway.
    listen: list[tuple[str, int]]
    layers: list[Layer]
    # A cache that the job gets a throwaway copy of, and the folder to put that in.
    copy: tuple[str, str] | None
