import numpy as np
import pyarrow as pa

from svmq.core.data.folds import MOST_JUDGED_ROWS
from svmq.core.data.hashing import hash_bytes
from svmq.core.specs.jobs import TrainSpec
from svmq.core.specs.reading import Layout
from svmq.core.training.survey import Survey
from svmq.store.rows.training.outline import join_outlines
from svmq.store.rows.training.shard import BORROWER, LABEL, ShardOutline


def joined(shards, protected=()):
    survey = Survey(target="y", id_column="id", weight_column=None, features={}, protected=protected)
    stored = [ShardOutline.unpack(shard.pack()) for shard in shards]
    return join_outlines(stored, TrainSpec(name="m", id="id"), survey, Layout(format="csv", columns=["sex"]))[
        0
    ]


def shard(labels, picks, ids):
    bounds = np.cumsum([0, *map(len, ids)])
    hashes = hash_bytes(np.frombuffer("".join(ids).encode(), np.uint8), bounds)
    return ShardOutline(labels, {LABEL: np.array(picks, np.uint8), BORROWER: hashes}, {}, {})


def test_labels_and_repeated_ids_are_matched_across_shards():
    outline = joined(
        [shard(["Bad", "good"], [0, 1, 1], ["12", "21", "3"]), shard(["bad"], [0, 0], ["123", "21"])]
    )

    assert [outline.outcomes.names[code] for code in outline.outcomes.codes] == [
        "bad",
        "good",
        "good",
        "bad",
        "bad",
    ]
    assert outline.groups.tolist() == [0, 1, 2, 3, 1]
    assert joined([shard(["a"], [0, 0], ["12", "21"]), shard(["b"], [0], ["1"])]).groups is None


def test_every_row_of_a_very_large_file_is_put_in_its_protected_group():
    picks = np.arange(MOST_JUDGED_ROWS + 10) % 3
    texts = pa.table({"sex": pa.array(["f", "m", ""]).take(picks)})

    outline = joined([ShardOutline(["a"], {LABEL: 0 * picks}, {"sex": texts}, {})], ("sex",))

    groups = outline.protected["sex"]
    assert np.array_equal(np.array([*groups.names, ""])[groups.codes], np.array(["f", "m", ""])[picks])
