"""Finding the data files (parts) that make up the table in a folder or an archive."""

from collections.abc import Collection, Iterable, Iterator
from importlib.util import find_spec

from svmq.core.errors import UnreadableError
from svmq.core.specs.lakes import delta_root
from svmq.core.specs.parts import ReadFile, choose_parts


def read_parts(paths: Collection[str], name: str, read: ReadFile) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Give the path and the bytes of each part. A Delta table has one, made of its current rows."""
    if (root := delta_root(paths, name)) is None:
        return ((part, read(part)) for part in choose_parts(paths, name, read))
    if find_spec("deltalake") is None:
        raise UnreadableError(
            f"{name} is a Delta table, which needs an extra package: install svmq with [delta]."
        )
    from svmq.store.formats.delta import current_rows

    return iter([("part-0.parquet", current_rows(root, paths, name, read))])
