"""Who may talk to the page's server. It signs as the user, and a worker with the network can reach its port.

The launch's secret lives only in memory, ours and the page's, and travels in a header. A cookie would be sent to
every other port on loopback, and a URL is kept in the browser's history, so a link holds only a ticket: good once.
"""

import hashlib
import math
import secrets
import time
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gitloop.web.markup import STATIC

# Enough for a reload, and little use to whoever later reads the browser's storage.
SPARE_SECONDS = 20
BODY_LIMIT = 1 << 20

# The same for everyone: they hold nothing of the repository.
_PUBLIC = ("/", *(f"/{file.name}" for file in STATIC.iterdir()))
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types page"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Launch:
    """One run of the server: its address, its secret, and the tickets that can still be changed for the secret."""

    def __init__(self, port: int, clock: Callable[[], float] = time.time) -> None:
        self.host = f"127.0.0.1:{port}"
        self.origin = f"http://{self.host}"
        self.secret = secrets.token_urlsafe(32)
        # Not a monotonic clock, which stands still while a laptop sleeps.
        self._clock = clock
        self._tickets: dict[bytes, tuple[float, Callable[[], None]]] = {}

    def ticket(self, seconds: float = math.inf, used: Callable[[], None] = lambda: None) -> str:
        """Return a new ticket that is good once, for `seconds`. `used` is called when it is redeemed."""
        now = self._clock()
        ticket = secrets.token_urlsafe(18)
        self._tickets = {key: entry for key, entry in self._tickets.items() if entry[0] > now}
        self._tickets[_digest(ticket)] = now + seconds, used
        return ticket

    def link(self, seconds: float = math.inf, used: Callable[[], None] = lambda: None) -> str:
        return f"{self.origin}/#key={self.ticket(seconds, used)}"

    def redeem(self, ticket: str) -> bool:
        entry = self._tickets.pop(_digest(ticket), None)
        if entry is None:
            return False
        expires, used = entry
        if expires <= self._clock():
            return False
        used()
        return True

    def knows(self, secret: str) -> bool:
        return secrets.compare_digest(_digest(secret), _digest(self.secret))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def refusal(status: int, message: str, hint: str = "open the link that git loop ui prints") -> Response:
    return JSONResponse({"error": message, "hint": hint}, status)


class Guard:
    """The middleware that checks who is asking. It stands before every route, so that a new one cannot forget it."""

    def __init__(self, app: ASGIApp, launch: Launch) -> None:
        self.app = app
        self.launch = launch

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        given = headers.get("authorization", "").removeprefix("Bearer ")
        answer = self._answer(scope["method"], scope["path"], headers, given)
        spare = {"Spare-Ticket": self.launch.ticket(SPARE_SECONDS)} if not answer and self.launch.knows(given) else {}
        # A browser throws a page that is "no-store" away when one leaves it, and Back would lose the secret with it.
        is_shell = scope["path"] in _PUBLIC and not spare
        cache = {"Cache-Control": "no-cache" if is_shell else "no-store"}

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS | cache | spare)
            await send(message)

        await (answer or self.app)(scope, receive, with_headers)

    def _answer(self, method: str, path: str, headers: Headers, given: str) -> Response | None:
        """Return the guard's own answer, a refusal or the secret, or None to let the request through."""
        launch = self.launch
        reads = method == "GET"
        if headers.getlist("host") != [launch.host]:
            return refusal(403, f"this page is served only as {launch.origin}")
        if headers.get("origin", launch.origin if reads else None) != launch.origin:
            return refusal(403, "that request did not come from this page")
        if reads and path in _PUBLIC:
            return None
        if (method, path) == ("POST", "/enter") and launch.redeem(given):
            return JSONResponse({"secret": launch.secret})
        if not launch.knows(given):
            return refusal(401, "this browser is not signed in")
        if not reads and ("transfer-encoding" in headers or int(headers.get("content-length", 0)) > BODY_LIMIT):
            return refusal(413, "that is more than a decision can hold", "shorten the comments")
        return None
