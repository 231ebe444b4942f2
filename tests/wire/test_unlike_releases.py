"""Releases that cannot work together say so, and do no harm."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import svmq
from svmq.wire.headers import RELEASE_HEADER
from svmq.wire.releases import SERIES
from tests.support.data import loans


@pytest.fixture
def old_service():
    """It answers as 0.1.0 and 0.2.0 do, which name no release and ignore options that they do not know."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            asked.append(self.command)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-Request-Id", "1")
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": []}).encode())

        do_GET = do_POST = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with svmq.Client(url=f"http://127.0.0.1:{server.server_port}", api_key="key") as client:
            yield client, asked
        server.shutdown()


def test_a_client_refuses_an_older_service_before_it_changes_or_writes_anything(old_service, tmp_path):
    client, asked = old_service

    for call in (
        lambda: client.models.export("credit", tmp_path / "card.csv"),
        lambda: client.models.promote("credit:2"),
        lambda: client.train(loans(20), "outcome", name="credit"),
        lambda: client.predict("credit", {"debt": 1}, reasons="adverse"),
    ):
        with pytest.raises(svmq.UsageError, match=f"{svmq.__version__} and the service is svmq 0.1.0 or 0.2"):
            call()

    assert set(asked) == {"GET"}
    assert not list(tmp_path.iterdir())
    assert client.predict("credit", {"debt": 1}) == {"predictions": []}


def test_a_service_refuses_a_client_of_another_release_except_for_predictions(http, credit):
    later, patched = {RELEASE_HEADER: "7.1.0"}, {RELEASE_HEADER: f"{SERIES}.99"}
    rows = {"rows": loans(1).to_dict("records")}

    refusal = http.get("/v1/models", headers=later)

    assert refusal.status_code == 409
    assert f"svmq 7.1.0 and the service is svmq {svmq.__version__}" in refusal.json()["detail"]
    assert http.post("/v1/models/credit/predict", json=rows, headers=later).status_code == 200
    assert http.get("/v1/models", headers=patched).status_code == 200
    assert http.get("/v1/models").headers[RELEASE_HEADER] == svmq.__version__
