"""The requests that the page makes. Most are answered with the regions of it that have changed."""

from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route

import unbend
from unbend.render.html import style_sheet
from unbend.web import view
from unbend.web.choices import FitChoices, Form, picked, whole
from unbend.web.fitted import FILES
from unbend.web.view import FITTED, MOST_BYTES, READ, TOO_LARGE
from unbend.web.workspace import DataFile, Workspace

Changed = Iterable[str]  # Regions.
Action = Callable[[Workspace, Form], Changed]
_MOST_FORM_BYTES = 4 * 10**6
_PATIENCE = 0.3  # Seconds for which a question about the fit waits for its end.
_EVERYTHING = *READ, "kinds", *FITTED


def _example(workspace: Workspace, form: Form) -> Changed:
    with workspace.step("read"):
        path = unbend.example(form.get("example", ""))
    if "read" not in workspace.messages:
        workspace.open(DataFile(path, f"examples/{path.name}"))
    return _EVERYTHING


def _reading(workspace: Workspace, form: Form) -> Changed:
    if data := workspace.refused or workspace.data:
        workspace.open(replace(data, reading=data.reading.with_typed(form)))
    return _EVERYTHING


def _kind(workspace: Workspace, form: Form) -> Changed:
    for column in picked(form, "column", workspace.columns):
        workspace.set_kind(column, form.get("kind", ""))
    return *READ, "kinds"


def _values(workspace: Workspace, _: Form) -> Changed:
    workspace.profile()
    return ("values", "read_message") if workspace.table else ()


def _choose(workspace: Workspace, form: Form) -> Changed:
    workspace.choices = FitChoices.of(form, workspace.columns)
    return ()


def _fit(workspace: Workspace, form: Form) -> Changed:
    _choose(workspace, form)
    workspace.fit()
    return "progress", "fit_message"


def _try(workspace: Workspace, form: Form) -> Changed:
    workspace.messages.pop("solve", None)
    if workspace.fitted:
        workspace.fitted.take(form)
    return "tried", "solution"


def _solve(workspace: Workspace, form: Form) -> Changed:
    _try(workspace, form)
    with workspace.step("solve"):
        if workspace.fitted:
            workspace.fitted.solve()
    return "inputs", "tried", "solution"


def _ahead(workspace: Workspace, form: Form) -> Changed:
    with workspace.step("use"):
        periods = whole("--ahead", form.get("ahead", ""))
    if "use" not in workspace.messages:
        workspace.predict(f"the next {periods:,} periods", ahead=periods)
    return "use_message", "predictions"


def _open(workspace: Workspace, path: Path, name: str) -> Changed:
    workspace.open(DataFile(path, name))
    return _EVERYTHING


def _predict(workspace: Workspace, path: Path, name: str) -> Changed:
    fitted_on = workspace.data
    sheet = fitted_on.reading.typed.get("sheet") if fitted_on and fitted_on.name == name else None
    workspace.predict(name, data=path, sheet=sheet)
    return "use_message", "predictions"


def _refuse_stale(workspace: Workspace, request: Request) -> None:
    if "stamp" in request.query_params and not workspace.has(request.query_params["stamp"]):
        raise HTTPException(409, "Another tab has changed the table or the model. Reload this one.")


def _answer(workspace: Workspace, request: Request, change: Callable[[], Changed]) -> Response:
    with workspace.lock:
        _refuse_stale(workspace, request)
        return JSONResponse(view.regions(workspace, change()))


async def _body(request: Request, most: int) -> AsyncIterator[bytes]:
    """Refused by the length that it states, or else as soon as it passes the limit."""
    size = 0
    if int(request.headers.get("content-length", 0)) > most:
        raise HTTPException(413, TOO_LARGE)
    async for chunk in request.stream():
        if (size := size + len(chunk)) > most:
            raise HTTPException(413, TOO_LARGE)
        yield chunk


async def _posted(workspace: Workspace, action: Action, request: Request) -> Response:
    form = Form(b"".join([chunk async for chunk in _body(request, _MOST_FORM_BYTES)]))
    return await run_in_threadpool(_answer, workspace, request, partial(action, workspace, form))


async def _uploaded(
    workspace: Workspace, use: Callable[[Workspace, Path, str], Changed], request: Request
) -> Response:
    name = request.query_params.get("name", "")
    path = workspace.place_for(name)
    try:
        with path.open("wb") as file:
            async for chunk in _body(request, MOST_BYTES):
                file.write(chunk)
    except (HTTPException, ClientDisconnect, OSError) as error:
        workspace.discard(path)
        if isinstance(error, HTTPException):
            raise
        raise HTTPException(400, f"{path.name} could not be kept. {error}") from None
    change = partial(use, workspace, path, name)
    return await run_in_threadpool(_answer, workspace, request, change)


def _page(workspace: Workspace, _: Request) -> Response:
    with workspace.lock:
        return HTMLResponse(view.page(workspace))


def _status(workspace: Workspace, request: Request) -> Response:
    if (job := workspace.job) and not job.over.wait(_PATIENCE):
        return JSONResponse({"label": job.label, "share": job.share}, 202)
    return _answer(workspace, request, lambda: FITTED)


def _charts(workspace: Workspace, request: Request) -> Response:
    if (job := workspace.job) and not job.ended.wait(_PATIENCE):
        return JSONResponse({}, 202)
    return _answer(workspace, request, lambda: ["verdict"])


def _cancel(workspace: Workspace, _: Request) -> Response:
    workspace.cancel()
    return JSONResponse({})


def _download(workspace: Workspace, request: Request) -> Response:
    name = request.path_params["name"]
    with workspace.lock:
        _refuse_stale(workspace, request)
        if name not in FILES or workspace.fitted is None:
            raise HTTPException(404)
        folder = workspace.new_folder()
        with workspace.step("use"):
            path = workspace.fitted.write(name, folder)
            return FileResponse(
                path, filename=name, background=BackgroundTask(workspace.discard, path)
            )
        workspace.discard(folder / name)
        raise HTTPException(422, workspace.messages["use"])


def _asset(name: str, kind: str, before: str, _: Request) -> Response:
    text = files("unbend.web").joinpath("files", name).read_text("utf-8")
    return Response(before + text, media_type=kind)


def site(workspace: Workspace, token: str) -> Starlette:
    actions = _example, _reading, _kind, _values, _choose, _fit, _try, _solve, _ahead
    posted = {each.__name__[1:]: partial(_posted, workspace, each) for each in actions}
    posted |= {each.__name__[1:]: partial(_uploaded, workspace, each) for each in (_open, _predict)}
    routes = [
        Route("/", partial(_page, workspace)),
        Route("/app.css", partial(_asset, "app.css", "text/css", style_sheet())),
        Route("/app.js", partial(_asset, "app.js", "text/javascript", "")),
        Route("/status", partial(_status, workspace)),
        Route("/charts", partial(_charts, workspace)),
        Route("/files/{name}", partial(_download, workspace)),
        Route("/cancel", partial(_cancel, workspace), methods=["POST"]),
        *(Route(f"/{name}", answer, methods=["POST"]) for name, answer in posted.items()),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])
