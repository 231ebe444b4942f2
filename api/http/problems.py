"""Every error leaves the API as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from svmq.core.errors import SvmqError, UsageError
from svmq.core.records import describe_invalid
from svmq.wire.problems import problem_of

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}, 503: {"Retry-After": "5"}}


class ProblemDocument(BaseModel):
    type: str
    title: str
    status: int
    detail: str


def problem_response(error: SvmqError) -> JSONResponse:
    problem = problem_of(error)
    return _respond(problem.uri, problem.title, problem.status, str(error), _HEADERS.get(problem.status))


def install_handlers(app: FastAPI) -> None:
    """Turn FastAPI's own refusals into problem documents. The `Gate` middleware does so for svmq's errors."""

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem_response(UsageError(describe_invalid(error.errors()[0])))

    @app.exception_handler(HTTPException)
    async def from_routing(_: Request, error: HTTPException) -> JSONResponse:
        if (status := error.status_code) == HTTPStatus.BAD_REQUEST:
            return problem_response(UsageError("The body is not valid JSON."))
        return _respond("about:blank", HTTPStatus(status).phrase, status, error.detail, error.headers)


def _respond(
    uri: str, title: str, status: int, detail: str, headers: Mapping[str, str] | None
) -> JSONResponse:
    printable = detail.encode(errors="replace").decode()
    document = ProblemDocument(type=uri, title=title, status=status, detail=printable)
    return JSONResponse(document.model_dump(), status, headers, MEDIA_TYPE)
