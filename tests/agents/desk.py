"""One user, one checkout and one real client. Run as a module, it takes a turn inside the client's namespace."""

import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gitloop.agents import catalog, stream
from gitloop.agents.turn import Request, Turn
from gitloop.sandbox.jobs import Confinement
from tests.support import clients
from tests.support.scripted_model import Json


class Desk:
    def __init__(self, client: str, folder: Path, sandbox: str = "bubblewrap") -> None:
        self.client, self.folder = client, folder
        self.home, self.checkout, self.state = folder / "home", folder / "checkout", folder / "the state"
        self.config: dict[str, list[str]] = {}
        self.env = {"GIT_LOOP_SANDBOX": sandbox, "PYTHONPATH": str(clients.ROOT)}
        self.home.mkdir()
        subprocess.run(["git", "init", "--quiet", self.checkout], check=True)

    def turn(
        self,
        *script: Json,
        network: bool = False,
        agent: str | None = None,
        budget: int = sys.maxsize,
        patience: float = stream.PATIENCE,
        **fields: Any,
    ) -> Turn:
        """The turn is stopped at `budget` tokens, or when the checkout has a file named `stop`."""
        confinement = Confinement((self.checkout,), network, read_only=(self.checkout / ".git",))
        request = Request("Do the work.", self.checkout, self.folder / "log", self.state, 240, confinement)
        order = self.folder / "order"
        order.write_bytes(
            pickle.dumps((agent or self.client, self.config, request._replace(**fields), budget, patience))
        )
        argv = [sys.executable, "-m", "tests.agents.desk", order]
        self.ran = clients.run(self.client, self.home, script, argv, cwd=self.folder, env=self.env)
        assert self.ran.returncode == 0, self.ran.stderr
        turn, self.cuts_network = pickle.loads(order.read_bytes())
        print((self.folder / "log").read_text()[-6000:])
        return turn

    def log_in(self) -> None:
        """Write the user's files, without running the client."""
        clients.run(self.client, self.home, [], ["true"], cwd=self.folder)

    def checkout_files(self) -> Sequence[str]:
        return sorted(path.name for path in self.checkout.iterdir() if path.name != ".git")

    def home_files(self) -> Mapping[Path, bytes]:
        return {path: path.read_bytes() for path in self.home.rglob("*") if path.is_file() and not path.is_symlink()}


def write(folder: Path, contents: Mapping[str, str]) -> None:
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


if __name__ == "__main__":
    order = Path(sys.argv[1])
    name, config, request, budget, stream.PATIENCE = pickle.loads(order.read_bytes())
    agent = catalog.find(name, config)
    stop = request.cwd / "stop"
    turn = agent.take_turn(request, should_stop=lambda usage: usage.tokens >= budget or stop.exists())
    order.write_bytes(pickle.dumps((turn, agent.cuts_network())))
