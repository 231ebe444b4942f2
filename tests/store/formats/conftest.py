import pytest

from svmq.core.specs.reading import Layout, ReadOptions
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.packing import pack_table, unpack_table
from svmq.store.formats.readers.opening import open_table


@pytest.fixture
def read(tmp_path):
    """Read text, bytes or a path as the service does: from a copy with no ending, and by a stored layout."""

    def read(content, name="loans.csv", missing=(), rows=slice(None), **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "upload"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, name, ReadOptions(**options)) as reader:
            table = unpack_table(pack_table(reader.read_all()).to_pybytes())
            layout = Layout.model_validate_json(reader.layout().model_dump_json())
        assert layout.rows == table.num_rows
        return Cells(table[rows], layout, name, missing)

    return read
