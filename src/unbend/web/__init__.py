"""`unbend app`: a page on the user's own machine, over the public functions."""

from unbend.errors import UnbendError, missing_extra
from unbend.options import File, require_whole

_LAST_PORT = 65535


def app(file: File | None = None, *, port: int | None = None, open: bool = True) -> None:
    """Serve the page on 127.0.0.1 until Ctrl-C, and print its address.

    It starts with `file`, if one is given. `port` is any free one unless given. With `open`, the
    browser is opened on it.
    """
    if port is not None:
        require_whole("--port", port, 0)
        if port > _LAST_PORT:
            raise UnbendError(f"--port is {port}; use one up to {_LAST_PORT}.")
    try:
        from unbend.web.server import serve
    except ModuleNotFoundError as error:
        if error.name not in ("starlette", "uvicorn"):
            raise
        raise missing_extra("unbend app", "app") from None
    serve(file, port or 0, open)
