"""Choosing a job's bins, which all of its fits of lookup tables share."""

from svmq.core.data.examples import Examples
from svmq.core.parts.tables.bins import Binner
from svmq.core.scorecard.rules import admitting, rules_among
from svmq.core.specs.jobs import FitSpec


def choose_bins(spec: FitSpec, sample: Examples, threads: int = 1) -> Binner:
    """Choose every column's bins from a sample of the rows. No label is read.

    Coarse bins are made by merging these, so they need round edges, and any edge that was set by hand.
    """
    table, special = sample.table, spec.special_among(sample.table)
    binner = Binner.fit(table, sample.weights, special, threads=threads, rounded=bool(spec.max_bins))
    return admitting(binner, rules_among(spec.bins, table)) if spec.bins else binner
