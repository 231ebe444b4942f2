"""The stylesheet and the script."""

import hashlib
from functools import cache
from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Response

from svmq.api.report.page import stylesheet

router = APIRouter()

Asset = Literal["dashboard.css", "dashboard.js"]


@router.get("/static/{name}")
def send_asset(name: Asset) -> Response:
    media_type = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(
        asset_text(name), media_type=media_type, headers={"Cache-Control": "private, max-age=86400"}
    )


@cache
def asset_text(name: Asset) -> str:
    own = files("svmq.api.dashboard").joinpath("static", name).read_text(encoding="utf-8")
    return stylesheet() + own if name.endswith(".css") else own


@cache
def asset_url(name: Asset) -> str:
    """Return a URL that changes with the content, so a browser may cache it and still see an upgrade."""
    return f"/static/{name}?v={hashlib.sha256(asset_text(name).encode()).hexdigest()[:12]}"
