"""Quick tests of publishing, against fakeredis. Faults are tested on a real server."""

import base64
import json
import threading

import fakeredis
import pytest

from svmq.store.ledger.dispatch import Message
from svmq.worker.celery.broker import Broker, create_app
from svmq.worker.scheduler import Scheduler
from tests.support.ledger import Ledger
from tests.support.servers import free_port
from tests.support.site import Site


@pytest.fixture
def fake(tmp_path):
    server = fakeredis.TcpFakeServer(("127.0.0.1", free_port()))
    server.daemon_threads, server.block_on_close = True, False
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with Site(tmp_path, broker_url=f"redis://127.0.0.1:{server.server_address[1]}/0") as site:
        yield site.store()
    server.shutdown()
    server.server_close()


def test_the_backlog_stays_in_sql_and_the_queue_holds_one_message_for_each_free_process(fake):
    ledger, broker = Ledger(fake), Broker(create_app(fake.settings))
    ledger.add_worker(concurrency=3)
    ledger.add_job(tasks=50)
    scheduler = Scheduler(fake, broker)

    scheduler.tick()
    scheduler.tick()

    assert broker.depth("w") == 3
    broker.drop_queue("w")
    assert broker.depth("w") == 0


def test_a_message_holds_a_tasks_id_and_title_and_nothing_else(fake):
    app = create_app(fake.settings)

    Broker(app).publish([Message(7, "w", "score credit:1: shard 2")])

    with app.connection_for_read() as connection:
        message = json.loads(connection.default_channel.client.lindex("svmq.w", 0))
    assert json.loads(base64.b64decode(message["body"]))[:2] == [[7], {}]
    assert message["headers"]["shadow"] == "score credit:1: shard 2"


def test_a_broker_that_is_down_leaves_the_task_to_be_sent_again(tmp_path):
    with Site(tmp_path, broker_url=f"redis://127.0.0.1:{free_port()}/0") as site:
        ledger = Ledger(site.store())
        ledger.add_worker()
        ledger.add_job()

        Scheduler(ledger.store, Broker(create_app(ledger.store.settings))).tick()

        assert (ledger.tasks()[0].state, ledger.attempts()) == ("sent", [])
