"""The request to create an API key, and its response, which is the only one that contains the key."""

from pydantic import Field

from svmq.core.records import Record
from svmq.core.specs.option_types import Name
from svmq.core.specs.roles import Role


class KeyRequest(Record, defer_build=False):
    name: Name
    role: Role


class NewKey(KeyRequest):
    key: str = Field(description="Shown this once. Only its hash is kept.")
