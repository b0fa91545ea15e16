"""Each address, and the view or action that answers it."""

from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gitloop.base.errors import BadInput, LoopError
from gitloop.core.stored import Stored
from gitloop.ledger.project import Project
from gitloop.web import actions, drafts, views
from gitloop.web.guard import refusal
from gitloop.web.markup import STATIC
from gitloop.worktrees.opening import open_project


def app(served: Project) -> Starlette:
    def reopened() -> Project:
        """Open the project anew for one request.

        libgit2 shares no repository between threads, and settings may have changed.
        """
        project = open_project(served.store.path, say=served.say)
        project.consent = served.consent
        project.here = served.here
        project.unsandboxed = served.unsandboxed
        return project

    def view(draw: Callable[..., str], *options: str) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            given = {key: value for key, value in request.query_params.items() if key in options}
            return HTMLResponse(draw(reopened(), **request.path_params, **given))

        return answer

    def action(do: Callable[..., object], kind: type[Stored]) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            form = actions.parse(kind, await request.body())
            result = await run_in_threadpool(lambda: do(reopened(), *request.path_params.values(), form))
            return JSONResponse(result or {})

        return answer

    routes = [
        Route("/view/", view(views.board, "find", "page")),
        Route("/view/new", view(views.new_task)),
        Route("/view/task/{name}", view(views.task, "show", "split", "space")),
        Route("/view/task/{name}/files", view(views.files, "old", "new", "at", "lines", "split", "space")),
        Route("/view/task/{name}/pulse", view(views.pulse)),
        Route("/view/task/{name}/evidence", view(views.evidence, "path")),
        Route("/view/task/{name}/prepare", view(views.prepare)),
        Route("/view/tries/{name}", view(views.tries)),
        Route("/view/features", view(views.features)),
        Route("/view/feature/{name}", view(views.feature)),
        Route("/view/metrics", view(views.metrics, "month")),
        Route("/do/start", action(actions.start, actions.StartForm), methods=["POST"]),
        Route("/do/draft/{key}", action(drafts.save, drafts.Edits), methods=["POST"]),
        *(
            Route(f"/do/{verb}/{{name}}", action(do, actions.ReviewForm), methods=["POST"])
            for verb, do in actions.VERBS.items()
        ),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    return Starlette(routes=routes, exception_handlers={LoopError: _explain, OSError: _explain})


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, LoopError):
        return refusal(400 if isinstance(error, BadInput) else 409, error.message, error.hint)
    return refusal(500, str(error), "fix that, then try again")
