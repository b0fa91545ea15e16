"""The ledger refs/loop/memory."""

from collections.abc import Callable

from gitloop.base.errors import Untrusted
from gitloop.core.chain import Reading
from gitloop.core.records.task import Event
from gitloop.ledger.ledger import MEMORY, Ledger
from gitloop.ledger.project import Project
from gitloop.memory.fold import Memory, fold
from gitloop.memory.records import Begun


class MemoryLedger(Ledger):
    def __init__(self, project: Project) -> None:
        super().__init__(project, MEMORY)

    def salvage(self) -> Memory:
        """Return the memory from its good records alone, since damage here must stop no task."""
        reading = self.read()
        memory = fold(reading.good)
        memory.fault = reading.fault
        return memory

    def load(self) -> Memory:
        return _whole(self.read())

    def append(self, make: Callable[[Memory], Event]) -> None:
        """Add the record that `make` returns. It is given the very state that its record follows."""
        root = self.project.trust.root
        while True:
            reading = self.read()
            event = make(_whole(reading))
            parent = reading.tip or self.sign(Begun(), root, ())
            if self.publish(reading.tip, self.sign(event, root, [parent])):
                return


def _whole(reading: Reading) -> Memory:
    if reading.fault:
        hint = "upgrade git loop" if reading.newer else "git loop fsck --repair"
        raise Untrusted(f"the memory is broken: {reading.fault}", hint)
    return fold(reading.good)
