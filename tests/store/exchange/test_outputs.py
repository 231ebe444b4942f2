"""Outputs that go to a full disk, or to an S3 store that knows no newer checksums."""

import os
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from s3fs import S3FileSystem

from svmq.store.exchange.s3 import s3_file_system
from tests.support.data import blobs, read_rows, save

# To a process this is a disk with 4 kB left.
LITTLE_ROOM = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))\n"


@pytest.mark.plain_start
def test_a_full_disk_says_that_the_job_succeeded_and_how_to_fetch_its_scores(
    site, service, api, unruly_export, customise, tmp_path, monkeypatch
):
    site.settings |= {"url": api.url, "api_key": service.key()}
    book, output = save(blobs(400), tmp_path / "book.csv"), tmp_path / "the scores.csv"
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    customise(LITTLE_ROOM)

    said = site.run("score", "unruly", book, "-o", output, expect=6).stderr

    assert (f"{output} cannot be written" in said, "succeeded" in said, "manifest" in said) == (
        True,
        True,
        False,
    )
    assert not list(tmp_path.glob("*scores*"))
    customise("")
    site.run(*shlex.split(said.rpartition("kept: svmq ")[2]))
    assert len(read_rows(output)) == 400


class OlderStore(BaseHTTPRequestHandler):
    """It answers as those do that predate botocore's checksums."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        refused = any("checksum" in name.lower() for name in self.headers)
        if not refused:
            self.server.stored[self.path] = body
        answer = b"<Error><Code>InvalidArgument</Code><Message>Unsupported header</Message></Error>" * refused
        self.send_response_only(400 if refused else 200)
        self.send_header("Content-Length", str(len(answer)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(answer)


@pytest.fixture
def older_store(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), OlderStore) as server:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in {
            "ACCESS_KEY_ID": "key",
            "SECRET_ACCESS_KEY": "secret",
            "ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": os.devnull,
            "SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        server.stored = {}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        S3FileSystem.clear_instance_cache()
        yield server
        S3FileSystem.clear_instance_cache()
        server.shutdown()


def test_a_store_that_refuses_checksums_is_sent_none_unless_the_user_asks(older_store, monkeypatch):
    s3_file_system().pipe_file("s3://bank/scores.csv", b"id\n")
    assert older_store.stored == {"/bank/scores.csv": b"id\n"}

    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    with pytest.raises(OSError, match="Unsupported header"):
        s3_file_system().pipe_file("s3://bank/scores.csv", b"id\n")
