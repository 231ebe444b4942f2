"""Data sets as callers see them."""

from datetime import datetime

from svmq.api.views.base import View


class LayoutView(View):
    format: str
    columns: list[str]
    notes: list[str]


class DatasetView(View):
    id: str
    name: str
    sha256: str
    size: int
    rows: int
    layout: LayoutView
    created_at: datetime
