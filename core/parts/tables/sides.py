"""The former home of `travel`, kept until its last importer has moved."""

from svmq.core.parts.tables.axes import travel

__all__ = ["travel"]
