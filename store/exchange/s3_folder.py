"""A folder of scores on S3, which can neither rename nor change several objects at once.

So each part is sent as a multipart upload that is left open, which no reader can see. When all have arrived,
`_SUCCESS` and the old parts are deleted, the uploads are completed, and `_SUCCESS` is written again. A reader
never sees parts of two runs together, but sees all of a run only while `_SUCCESS` is there.
"""

import random
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from svmq.core.errors import UnreachableError, UsageError
from svmq.core.records import Json
from svmq.core.specs.parts import SUCCESS
from svmq.store.exchange.folder import PartsFolder
from svmq.store.exchange.place import OutgoingScores
from svmq.store.exchange.s3 import S3File, breaking_off, reaching_s3
from svmq.store.exchange.single_file import Stamp
from svmq.store.formats.threads import in_threads

# A writer claims the folder with an empty object of this name. Spark ignores it, and svmq does not read a
# folder that has it and no `_SUCCESS`.
CLAIM = "_temporary/svmq-"
# A claim of this age was left by a writer that died.
CLAIM_SECONDS = 300
PATIENCE_SECONDS = 15
_REQUESTS_AT_ONCE = 16

Item = TypeVar("Item")


class S3Folder(PartsFolder):
    prefix, needs_keys, kind_of_file = S3File.prefix, True, S3File

    def check_takes_scores(self) -> None:
        if "/" not in self.identity().removeprefix(self.prefix):
            raise UsageError(f"{self} is a whole bucket: name a folder in it, as in s3://bucket/scores/.")

    def deliver(
        self, scores: OutgoingScores, manifest: Json, last_check: Callable[[], None] = lambda: None
    ) -> None:
        with reaching_s3() as s3:
            uploads = _Uploads(s3, self.identity())
            try:
                described = self._write_parts(scores, manifest, uploads.begin)
                self._commit(s3, uploads, manifest, described, last_check)
            finally:
                uploads.abort()

    def _commit(
        self, s3: Any, uploads: "_Uploads", manifest: Json, described: bytes, last_check: Callable[[], None]
    ) -> None:
        def remove(name: str) -> None:
            s3.rm_file(self._within(name))

        claim, beside = CLAIM + manifest["job"], self._manifest_file()
        present = self._claim(s3, claim)
        try:
            self._refuse_to_replace([name for name in present if not name.startswith(CLAIM)], manifest)
            last_check()
            if SUCCESS in present:
                remove(SUCCESS)
        except BaseException:
            self._release(s3, claim)
            raise
        # If anything fails from here on, the claim stays, as a sign that the folder is not whole.
        if beside.size() is not None:
            s3.rm_file(beside.address)
        _for_each(remove, present.keys() - {SUCCESS, claim})
        with breaking_off():
            uploads.complete()
            s3.pipe_file(beside.address, described)
            s3.pipe_file(self._within(SUCCESS), b"")
        self._release(s3, claim)

    def _claim(self, s3: Any, claim: str) -> dict[str, Stamp]:
        """Become the folder's only writer, and return its listing.

        Each writer makes its claim and then looks for others, so at least one of two sees its rival.
        """
        until = time.monotonic() + PATIENCE_SECONDS
        while True:
            s3.pipe_file(self._within(claim), b"")
            present = self._listing()
            if claim in present and not _rivals(present, claim):
                return present
            self._release(s3, claim)
            if time.monotonic() > until:
                raise UnreachableError(
                    f"Another job is writing {self}, or stopped while it did: try again in "
                    f"{CLAIM_SECONDS // 60} minutes."
                )
            time.sleep(random.uniform(0.1, 1))

    def _release(self, s3: Any, claim: str) -> None:
        with suppress(Exception):  # A claim that stays behind expires.
            s3.rm_file(self._within(claim))

    def _within(self, name: str) -> str:
        return f"{self.identity()}/{name}"

    def _listing(self) -> dict[str, Stamp]:
        return S3File(self._within(""))._listing()

    def _sizes(self) -> dict[str, int]:
        return {name: stamp.size for name, stamp in self._listing().items() if not name.startswith(CLAIM)}


def _rivals(present: dict[str, Stamp], claim: str) -> list[str]:
    """List the other claims that have not expired. Ages go by S3's own clock."""
    since = present[claim].changed_at - CLAIM_SECONDS
    others = (name for name in present if name.startswith(CLAIM) and name != claim)
    return [name for name in others if present[name].changed_at > since]


class _Uploads:
    """The multipart uploads to one folder that are still open."""

    def __init__(self, s3: Any, folder: str) -> None:
        self._call = s3.call_s3
        self._bucket, _, self._folder = folder.removeprefix(S3File.prefix).partition("/")
        self._open: dict[str, Json] = {}
        self._tags: dict[str, str] = {}

    def begin(self, name: str, data: bytes) -> None:
        where = {"Bucket": self._bucket, "Key": f"{self._folder}/{name}"}
        self._open[name] = where | {"UploadId": self._call("create_multipart_upload", **where)["UploadId"]}
        self._tags[name] = self._call("upload_part", **self._open[name], PartNumber=1, Body=data)["ETag"]

    def complete(self) -> None:
        _for_each(self._complete, list(self._open))

    def _complete(self, name: str) -> None:
        sent = {"Parts": [{"PartNumber": 1, "ETag": self._tags[name]}]}
        self._call("complete_multipart_upload", **self._open[name], MultipartUpload=sent)
        del self._open[name]

    def abort(self) -> None:
        with suppress(Exception):  # The failure that led here is the one to report.
            _for_each(lambda upload: self._call("abort_multipart_upload", **upload), self._open.values())


def _for_each(request: Callable[[Item], object], items: Iterable[Item]) -> None:
    for _ in in_threads(request, items, _REQUESTS_AT_ONCE):
        pass
