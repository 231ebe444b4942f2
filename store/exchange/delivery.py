"""Putting a result where the user wants it: whole or not at all, and never over a newer one."""

import hashlib
import json
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

from svmq.core.errors import ConflictError, UsageError
from svmq.host.locks import locked
from svmq.store.exchange.overwriting import MANIFEST_ENDING
from svmq.store.exchange.places import find_object, is_url, reaching_s3, sha256_of, translating_failures


class SupersededError(ConflictError):
    """A newer job has written that path."""


def deliver_scores(place: str, pieces: Iterable[bytes], manifest: dict[str, Any]) -> None:
    """Write the scores to a path or to S3, and then their manifest beside them."""
    if is_url(place):
        _deliver_to_s3(place, pieces, manifest)
    else:
        _deliver_to_path(Path(place).resolve(), pieces, manifest)


def _deliver_to_s3(url: str, pieces: Iterable[bytes], manifest: dict[str, Any]) -> None:
    """An object appears whole by itself, so the draft is a local file."""
    beside = url + MANIFEST_ENDING
    with translating_failures("The temporary folder"), tempfile.NamedTemporaryFile() as draft:
        note = _describe_output(manifest, url.rpartition("/")[2], *_write_hashed(draft, pieces))
        draft.flush()
        present, described = find_object(url), find_object(beside)
        with reaching_s3() as s3:
            if present:
                _refuse_if_input(url, present.size, manifest)
                _refuse_if_newer(url, s3.cat_file(beside) if described else b"", manifest)
            if described:
                s3.rm_file(beside)
            s3.put_file(draft.name, url)
            s3.pipe_file(beside, note)


def _deliver_to_path(output: Path, pieces: Iterable[bytes], manifest: dict[str, Any]) -> None:
    beside = output.with_name(output.name + MANIFEST_ENDING)
    with _draft(output) as scores, _draft(beside) as note:
        note.write(_describe_output(manifest, output.name, *_write_hashed(scores, pieces)))
        with locked(output.parent):
            if output.exists():
                _refuse_if_input(str(output), output.stat().st_size, manifest)
                _refuse_if_newer(str(output), beside.read_bytes() if beside.exists() else b"", manifest)
            # No reader may ever see the new scores beside the old manifest.
            beside.unlink(missing_ok=True)
            _publish(scores, output)
            _publish(note, beside)


def write_atomically(path: Path, pieces: Iterable[bytes], mode: int = 0o666) -> None:
    path = path.resolve()
    with _draft(path, mode) as file:
        file.writelines(pieces)
        _publish(file, path)


def _write_hashed(file: IO[bytes], pieces: Iterable[bytes]) -> tuple[str, int]:
    digest, size = hashlib.sha256(), 0
    for piece in pieces:
        file.write(piece)
        digest.update(piece)
        size += len(piece)
    return digest.hexdigest(), size


def _describe_output(manifest: dict[str, Any], name: str, sha256: str, size: int) -> bytes:
    output = {"name": name, "sha256": sha256, "size": size}
    return f"{json.dumps(manifest | {'output': output}, indent=2, ensure_ascii=False)}\n".encode()


def _refuse_if_newer(output: str, present: bytes, manifest: dict[str, Any]) -> None:
    try:
        other = json.loads(present)
        theirs, ours = (
            [datetime.fromisoformat(run[when]) for when in ("as_of", "submitted_at")]
            for run in (other, manifest)
        )
    except (ValueError, KeyError, TypeError):  # No manifest of ours stands there.
        return
    if theirs > ours:
        raise SupersededError(
            f"{output} holds the scores of a newer job, {other.get('job')}, and was left alone: "
            f"write these elsewhere with `svmq jobs download {manifest['job']} -o PATH`."
        )


def _refuse_if_input(output: str, size: int, manifest: dict[str, Any]) -> None:
    if size == manifest["input"]["size"] and sha256_of(output) == manifest["input"]["sha256"]:
        raise ConflictError(f"{output} is the job's input file: write to another path.")


@contextmanager
def _draft(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A file in the same folder. Where the system allows it has no name, so even kill -9 leaves nothing."""
    hidden = _hidden_twin(path)
    try:
        try:
            file = os.fdopen(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, mode), "wb")
        except (AttributeError, OSError):
            file = open(hidden, "xb", opener=partial(os.open, mode=mode))  # noqa: SIM115
        with file:
            yield file
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            hidden.unlink()


def _publish(draft: IO[bytes], path: Path) -> None:
    draft.flush()
    with suppress(FileNotFoundError):
        os.fchmod(draft.fileno(), path.stat().st_mode & 0o777)  # A file that was private stays private.
    os.fsync(draft.fileno())
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        name = draft.name
        if isinstance(name, int):
            name = _hidden_twin(path).name
            os.link(f"/proc/self/fd/{draft.fileno()}", name, dst_dir_fd=folder)
        os.replace(name, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        os.close(folder)


def _hidden_twin(path: Path) -> Path:
    return path.with_name(f".svmq-{secrets.token_hex(6)}.part")
