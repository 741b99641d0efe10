"""Starting and stopping: the socket, the temporary folder and the browser."""

import importlib
import secrets
import socket
import tempfile
import webbrowser
from contextlib import ExitStack
from pathlib import Path
from threading import Thread

import uvicorn

from unbend.errors import UnbendError
from unbend.options import File
from unbend.web.guard import Guard
from unbend.web.routes import site
from unbend.web.workspace import Workspace

_LOOPBACK = "127.0.0.1"
# Imported at the start, so that the first fit need not wait for them.
_NEEDED = "unbend.api.fit", "unbend.api.profile", "unbend.api.solve", "unbend.render.report"


def serve(file: File | None, port: int, open_browser: bool) -> None:
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listening(port))
        folder = tempfile.TemporaryDirectory(prefix="unbend-app-", ignore_cleanup_errors=True)
        workspace = Workspace(Path(cleanup.enter_context(folder)))
        cleanup.callback(workspace.close)
        for name in _NEEDED:
            importlib.import_module(name)
        if file is not None:
            workspace.open_given(file)
        host = f"{_LOOPBACK}:{listener.getsockname()[1]}"
        token = secrets.token_urlsafe(24)
        config = uvicorn.Config(
            Guard(site(workspace, token), host, token),
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        address = f"http://{host}/{token}/"
        print(f"{address}\nOpen that address in a browser. Ctrl-C stops it.", flush=True)
        if open_browser:  # Some browsers do not return until they are closed.
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        reason = error.strerror.partition(" (")[0] if error.strerror else error
        raise UnbendError(
            f"Cannot use --port {port}: {reason}. Leave it out, for a free one."
        ) from None
    # Connections inherit this. Without it, a short answer waits 40 ms for the browser's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
