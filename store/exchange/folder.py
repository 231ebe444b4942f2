"""What a folder of scores is, on a disk or on S3: Parquet parts, and an empty `_SUCCESS` once they are whole.

The manifest lies beside the folder, because Polars refuses a folder that holds a file of another format.
"""

import hashlib
import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import ClassVar, Self

from svmq.core.errors import UsageError
from svmq.core.records import Json
from svmq.core.specs.parts import SUCCESS
from svmq.store.exchange.manifests import MANIFEST_ENDING, refuse_if_newer, write_manifest
from svmq.store.exchange.place import Destination, OutgoingScores, OutputKind, Place, ScoresPart
from svmq.store.exchange.single_file import SingleFile
from svmq.store.formats.threads import in_threads

PARTS_AT_ONCE = 8
# A part is named for its job, so that a reader who listed one run's parts can never open another's.
_PART = re.compile(r"part-\d+-svmq-\w+\.parquet")


def is_part(name: str) -> bool:
    return bool(_PART.fullmatch(name))


class PartsFolder(Destination):
    # This is the kind of file that the folder holds.
    kind_of_file: ClassVar[type[SingleFile]]

    @abstractmethod
    def _sizes(self) -> dict[str, int]:
        """Give the size of everything in the folder, by name. A folder that does not exist is empty."""

    @property
    def _as_file(self) -> SingleFile:
        return self.kind_of_file(self.address.rstrip("/") or "/")

    def absolute(self) -> Self:
        return type(self)(f"{self._as_file.absolute().address.rstrip('/')}/")

    def identity(self) -> str:
        return self._as_file.identity()

    def is_same(self, other: Place) -> bool:
        return self._as_file.is_same(other) or other.identity() == f"{self.identity()}/"

    def _is_under(self, root: Self) -> bool:
        return self._as_file.is_under(root._as_file)

    def check_takes_scores(self) -> None:
        """Any folder could hold scores, whatever its name."""

    def written_with(self, kind: OutputKind) -> Sequence[tuple[Destination, OutputKind]]:
        if kind.manifest is None:
            raise UsageError(f"{self} is a folder: name the file to write.")
        self._refuse_strangers(self._sizes())
        return [(self, kind), *self._manifest_file().written_with(kind.manifest)]

    def holds_something_else(self, kind: OutputKind) -> bool:
        """Say whether a part has changed since it was delivered, as when someone adds a column."""
        sizes = self._sizes()
        with suppress(KeyError, TypeError):
            parts = (self._manifest_of(sizes) or {})["output"]["parts"]
            return any(sizes.get(part["name"], part["size"]) != part["size"] for part in parts)
        return False

    def manifest(self) -> Json | None:
        return self._manifest_of(self._sizes())

    def _manifest_of(self, names: Collection[str]) -> Json | None:
        """Return the manifest of the parts that are there. One whose parts are gone is ignored."""
        return self._manifest_file().read_as_manifest() if any(map(is_part, names)) else None

    def _manifest_file(self) -> SingleFile:
        parent, _, name = self.identity().rpartition("/")
        # Hide the manifest of a partition such as day=2027-03-02 from those who read the whole table.
        return self.kind_of_file(f"{parent}/{'.' * ('=' in name)}{name}{MANIFEST_ENDING}")

    def _refuse_strangers(self, names: Collection[str]) -> None:
        if strangers := [name for name in names if name != SUCCESS and not is_part(name)]:
            raise UsageError(
                f'{self} holds "{min(strangers)}", which svmq did not write. Scores replace a folder whole, '
                "so name a new or empty folder, or a file."
            )

    def _refuse_to_replace(self, names: Collection[str], manifest: Json) -> None:
        self._refuse_strangers(names)
        refuse_if_newer(self.address, self._manifest_of(names), manifest)

    def _write_parts(
        self, scores: OutgoingScores, manifest: Json, put: Callable[[str, bytes], None]
    ) -> bytes:
        """Give each part's name and bytes to `put`, several at a time. Return the bytes of their manifest."""
        parts = scores.parts()
        digits = max(5, len(str(len(parts))))  # Readers sort the parts by name.

        def write(numbered: tuple[int, ScoresPart]) -> Json:
            number, part = numbered
            name, data = f"part-{number:0{digits}}-svmq-{manifest['job']}.parquet", part.read()
            put(name, data)
            return {
                "name": name,
                "rows": part.rows,
                "sha256": hashlib.sha256(data).hexdigest(),
                "size": len(data),
            }

        written = list(in_threads(write, enumerate(parts), PARTS_AT_ONCE))
        name, size = self.identity().rpartition("/")[2], sum(part["size"] for part in written)
        return write_manifest(manifest, {"name": f"{name}/", "size": size, "parts": written})
