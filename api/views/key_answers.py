"""The API's response model for a key."""

from datetime import datetime

from svmq.api.views.base import View
from svmq.core.specs.roles import Role


class KeyView(View):
    name: str
    role: Role
    created_by: str
    created_at: datetime
    revoked_at: datetime | None
