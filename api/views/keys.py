"""API keys as an administrator sees them."""

from datetime import datetime

from pydantic import Field

from svmq.api.views.base import View
from svmq.core.records import Record
from svmq.core.specs.jobs import Name
from svmq.core.specs.roles import Role


class KeyRequest(Record, defer_build=False):
    name: Name
    role: Role


class NewKey(KeyRequest):
    key: str = Field(description="Shown this once. Only its hash is kept.")


class KeyView(View):
    name: str
    role: Role
    created_by: str
    created_at: datetime
    revoked_at: datetime | None
