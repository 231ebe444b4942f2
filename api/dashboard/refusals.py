"""Middleware that turns JSON error responses (problem documents) into HTML pages for browsers."""

import json

from fastapi import Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from svmq.api.dashboard.pages import render
from svmq.api.http.problems import MEDIA_TYPE


class RefusalPages:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "text/html" not in Headers(scope=scope).get("accept", ""):
            await self._app(scope, receive, send)
            return
        refusal_headers = None

        async def answer(message: Message) -> None:
            nonlocal refusal_headers
            if message["type"] == "http.response.start":
                headers = Headers(raw=message["headers"])
                refusal_headers = headers if headers.get("content-type") == MEDIA_TYPE else None
            if refusal_headers is None:
                await send(message)
            elif message["type"] == "http.response.body":
                problem = json.loads(message["body"])
                page = render(Request(scope), "refusal.html", problem["status"], problem=problem)
                for name, value in refusal_headers.items():
                    page.headers.setdefault(name, value)
                await page(scope, receive, send)

        await self._app(scope, receive, answer)
