"""Counting the requests that are refused before any version sees their rows."""

import re
from contextlib import suppress

from fastapi import Request

from svmq.api.online.routing import requested_ref
from svmq.api.online.scorer import OnlineScorer
from svmq.core.errors import SvmqError

_PATH = re.compile(r"/v1/models/([^/]+)/predict")


async def count_refusal(request: Request, seconds: float) -> None:
    """Count a refusal against the version that was asked for, if it exists and the caller has a key."""
    path, state = _PATH.fullmatch(request.scope["path"]), request.state
    if not path or request.method != "POST" or state.caller is None or getattr(state, "counted", False):
        return
    scorer: OnlineScorer = request.app.scorer
    with suppress(SvmqError):
        routes = await scorer.routes(requested_ref(path[1], request.headers.get("x-model-version")))
        scorer.meter.count_refusal(routes.main, seconds)
