"""Serves the page on loopback, and hands its link to the user and to nobody else."""

import os
import socket
import stat
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import uvicorn

from gitloop.base.errors import BadInput, Refused
from gitloop.base.places import keys_folder
from gitloop.ledger import index
from gitloop.ledger.project import Project
from gitloop.web import routes
from gitloop.web.guard import Guard, Launch

# For a link that is anywhere but on a terminal's screen.
LINK_SECONDS = 120


def serve(project: Project, port: int, show: Callable[[str], None], *, browse: bool, renew: bool) -> None:
    """Serve the page until Ctrl-C.

    `show` writes a link to stdout. With `renew`, a terminal gets a new link for each one used.
    """
    has_browser = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    browse = browse and has_browser
    to_file = stat.S_ISREG(os.fstat(1).st_mode)
    if to_file and not browse:
        raise BadInput("the page's link would go to a file, where a worker could read it", "in a terminal: git loop ui")
    index.summaries(project)  # Before there are threads, a missing index is built on every core.
    with _listen(port) as listener, ExitStack() as stack:
        launch = Launch(listener.getsockname()[1])

        def another() -> None:
            project.say("A browser signed in. For another, or after a long pause:")
            show(launch.link(used=another))

        project.say(f"The page is at {launch.origin} until Ctrl-C. A link to it works once, and lets its holder sign.")
        if renew and os.isatty(1):
            show(launch.link(used=another))
        elif not to_file:
            show(launch.link(LINK_SECONDS))
        if browse:
            stack.enter_context(_opened_in_browser(launch.link(LINK_SECONDS)))
        app = Guard(routes.app(project), launch)
        config = uvicorn.Config(app, ws="none", lifespan="off", proxy_headers=False, log_level="error")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise Refused(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}", "git loop ui") from error


@contextmanager
def _opened_in_browser(link: str) -> Iterator[None]:
    """Open the link in a browser, by way of a file that lasts as long as the context.

    Some sandboxes show command lines, so the browser is given a file, in the one folder that all of them hide.
    """
    keys_folder().mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=keys_folder(), prefix="page-", suffix=".html") as file:
        file.write(f'<!doctype html><title>git loop</title><meta http-equiv="refresh" content="0;url={link}">')
        file.flush()
        address = (keys_folder() / os.path.basename(file.name)).as_uri()
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        yield
