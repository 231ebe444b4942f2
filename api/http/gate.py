"""The middleware that identifies each request's caller.

A request with no caller reaches only `OPEN_PATHS`, so a route cannot forget to ask for a key.
"""

import hashlib
import hmac
import re
import secrets
import time
from urllib.parse import parse_qs, urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import URL, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from svmq.api.http.bodies import read_within, refuse_deep_nesting
from svmq.api.http.problems import problem_response
from svmq.api.http.recent import Recent
from svmq.core.errors import AuthenticationError, ForbiddenError, SvmqError
from svmq.core.limits import MAX_BODY_BYTES
from svmq.host.bugs import unexpected
from svmq.store.access.keys import Caller, caller_with_key, caller_with_login
from svmq.wire.headers import RELEASE_HEADER
from svmq.wire.releases import RELEASE, must_match, require_alike

LOGIN_PATH = "/login"
LOGIN_COOKIE = "svmq_login"
OPEN_PATHS = ("/healthz", LOGIN_PATH)
# These routes stream their bodies, each within a limit of its own.
UPLOAD_PATHS = ("/v1/datasets", "/v1/jobs/upload", "/v1/models", "/new/bins")
SAFE_METHODS = ("GET", "HEAD")

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    RELEASE_HEADER: RELEASE,
}


def csrf_token(login: str) -> str:
    """Return the token that our own pages send back, as `X-CSRF-Token` or as a form's `csrf` field."""
    return hashlib.sha256(f"csrf {login}".encode()).hexdigest()


class Gate:
    """Authenticates each request, limits its body, and turns errors into problem documents.

    With a `local_user` no key is needed, because only that user can reach the socket.
    """

    def __init__(self, app: ASGIApp, recent: Recent, local_user: Caller | None) -> None:
        self._app, self._recent, self._local_user = app, recent, local_user

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        given_id = request.headers.get("x-request-id", "")
        request.state.id = given_id if _REQUEST_ID.fullmatch(given_id) else secrets.token_hex(8)
        predicts = scope["path"].endswith("/predict")
        changes_something = request.method not in SAFE_METHODS and not predicts
        started, answering = time.monotonic(), False

        async def answer(message: Message) -> None:
            nonlocal answering
            if message["type"] == "http.response.start":
                answering = True
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS | {"X-Request-Id": request.state.id}).items():
                    headers.setdefault(name, value)
                if changes_something and message["status"] < 400 and request.state.caller:
                    self._recent.forget()
                if predicts and 400 <= message["status"] < 500:
                    from svmq.api.online.refusals import count_refusal  # Most commands need no NumPy.

                    await count_refusal(request, time.monotonic() - started)
            await send(message)

        try:
            await self._app(scope, await self._admit(request), answer)
        except Exception as error:
            known = error if isinstance(error, SvmqError) else self._report_bug(request, error)
            # If the response has started, leave it unfinished: the dropped connection signals the error.
            if not answering:
                await _refusal(request, known)(scope, receive, answer)

    def _report_bug(self, request: Request, error: Exception) -> SvmqError:
        """Log an unexpected error. A local command has no log, so its user is told where the error arose."""
        if self._local_user is not None:
            return unexpected(error)
        import structlog  # A local command never logs, and this is slow to import.

        structlog.get_logger().exception("request_failed", request_id=request.state.id)
        return SvmqError(f"svmq has a bug ({type(error).__name__}): the log says where.")

    async def _admit(self, request: Request) -> Receive:
        request.state.caller = None
        # Only svmq's own clients send a release. Other HTTP clients rely on the stable /v1 API.
        if (client := request.headers.get(RELEASE_HEADER)) and must_match(request.scope["path"]):
            require_alike(client, RELEASE)
        caller, login = await self._identify(request)
        request.state.caller, request.state.login = caller, login
        is_open = request.scope["path"] in OPEN_PATHS
        if caller is None and not is_open:
            raise AuthenticationError("Send an API key as `Authorization: Bearer KEY`, or set SVMQ_API_KEY.")
        if request.method in SAFE_METHODS:
            return request.receive
        streamed = request.scope["path"] in UPLOAD_PATHS
        body = b"" if streamed else await read_within(request, MAX_BODY_BYTES)
        if login is not None and not is_open:
            _check_csrf(request, login, body)
        refuse_deep_nesting(body)
        return request.receive if streamed else _replaying(body, request.receive)

    async def _identify(self, request: Request) -> tuple[Caller | None, str | None]:
        if self._local_user is not None:
            return self._local_user, None
        if authorization := request.headers.get("authorization"):
            scheme, _, key = authorization.partition(" ")
            caller = (
                await self._recent.get(caller_with_key, key.strip()) if scheme.lower() == "bearer" else None
            )
            if caller is None:
                raise AuthenticationError("That API key is unknown or revoked.")
            return caller, None
        login = request.cookies.get(LOGIN_COOKIE)
        caller = await self._recent.get(caller_with_login, login) if login else None
        return caller, login if caller else None


def _check_csrf(request: Request, login: str, body: bytes) -> None:
    given = request.headers.get("x-csrf-token") or parse_qs(body.decode("latin-1")).get("csrf", [""])[0]
    if not hmac.compare_digest(given.encode(), csrf_token(login).encode()):
        raise ForbiddenError("The form did not come from this site, or is out of date: load the page again.")


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _refusal(request: Request, error: SvmqError) -> Response:
    if isinstance(error, AuthenticationError) and "text/html" in request.headers.get("accept", ""):
        # After login, a form whose session expired returns to its page, whose URL holds the entered values.
        page = request.url if request.method == "GET" else URL(request.headers.get("referer", "/"))
        back = f"{page.path}?{page.query}".rstrip("?")
        return RedirectResponse(f"{LOGIN_PATH}?{urlencode({'next': back})}", 303)
    return problem_response(error)
