"""Who may speak to the page: only a browser that was given its address.

Any site that the user visits can send requests to 127.0.0.1, and can point a name of its own at
that address. So a request needs the token in its path, and the page's own host and origin.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:;"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "same-origin",  # The address holds the token.
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, host: str, token: str) -> None:
        self._app = app
        self._host = host
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = PlainTextResponse("Open the address that unbend app printed.", 403)
        answer = self._app if self._admits(scope) else refusal
        await answer(scope, receive, send_with_headers)

    def _admits(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        origin = f"http://{self._host}"
        given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        return (
            headers.getlist("host") == [self._host]
            and headers.get("origin", origin) == origin
            and secrets.compare_digest(given, self._token)
        )
