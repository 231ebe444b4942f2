"""Logging in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import Reader, StoreDep
from svmq.api.http.gate import LOGIN_COOKIE, LOGIN_PATH
from svmq.core.errors import ForbiddenError
from svmq.store.access import keys

router = APIRouter()

# Prevent open redirects. Browsers treat `//host` and `/\host` as another site, and ignore tabs and newlines.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


@router.get(LOGIN_PATH)
def show_login(request: Request, store: StoreDep, token: str = "", next: str = "/") -> Response:
    if token:
        with store.database.write() as session:
            login = keys.log_in_with_link(session, token)
        if login:
            return _admit(request, login, "/")
    if request.state.caller:
        return go_to(_local(next))
    error = "That link has been used or has expired. Log in with a key instead." if token else ""
    return render(request, "login.html", 401 if token else 200, next=_local(next), error=error)


@router.post(LOGIN_PATH)
def log_in(
    request: Request, store: StoreDep, key: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    if not _is_from_this_site(request):
        raise ForbiddenError("The form did not come from this site: open the login page and try again.")
    with store.database.write() as session:
        login = keys.log_in_with_key(session, key.strip())
    if login is None:
        return render(request, "login.html", 401, next=_local(next), error="That key is unknown or revoked.")
    return _admit(request, login, _local(next))


@router.post("/logout")
def log_out(request: Request, _: Reader, store: StoreDep) -> Response:
    if request.state.login:
        with store.database.write() as session:
            keys.log_out(session, request.state.login)
    response = go_to(LOGIN_PATH)
    response.delete_cookie(LOGIN_COOKIE)
    return response


def _admit(request: Request, login: str, path: str) -> Response:
    # Behind a proxy that terminates TLS, the Origin header may be the only sign that the browser uses HTTPS.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https://")
    response = go_to(path)
    response.set_cookie(LOGIN_COOKIE, login, keys.LOGIN_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


def _local(path: str) -> str:
    return path if _LOCAL_PATH.fullmatch(path) else "/"


def _is_from_this_site(request: Request) -> bool:
    """Check the browser's own headers, as there is no login yet from which to derive a CSRF token."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")
