"""Delivering bytes as if they were a job's scores."""

from types import SimpleNamespace

from svmq.store.exchange.places import destination_at


def deliver_scores(address, pieces, manifest):
    destination_at(address).deliver(SimpleNamespace(encoded=lambda _: pieces), manifest)
