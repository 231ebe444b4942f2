"""The request for an API key, and the one answer that shows the key itself."""

from pydantic import Field

from svmq.core.records import Record
from svmq.core.specs.jobs import Name
from svmq.core.specs.roles import Role


class KeyRequest(Record, defer_build=False):
    name: Name
    role: Role


class NewKey(KeyRequest):
    key: str = Field(description="Shown this once. Only its hash is kept.")
