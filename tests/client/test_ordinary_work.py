"""The guards let real, sound data through with no option but the target, the id and the risky label."""

import pandas as pd
import pytest

from tests.requirements import public_data

pytestmark = pytest.mark.public_data

SETS = {
    "german_credit.csv": {"target": "creditability", "positive": "bad"},
    "hmeq.csv": {"target": "BAD", "positive": "1"},
    "more/hmda_boston.csv.gz": {"target": "deny", "positive": "yes"},
    "more/compas.csv.gz": {"target": "two_year_recid", "positive": "1", "id": "id"},
    "more/polish_bankruptcy_5y.csv.gz": {"target": "class", "positive": "1"},
    "more/phoneme.csv.gz": {"target": "class", "positive": "1"},
    "more/heloc.csv.gz": {"target": "RiskPerformance", "positive": "Bad"},
}
SMALL_FILES = 10


@pytest.mark.parametrize("file", SETS)
def test_a_public_set_trains_and_its_held_out_rows_are_published(client, name, tmp_path, file):
    frame = pd.read_csv(public_data(file), dtype=str, keep_default_na=False).sample(frac=1, random_state=0)
    training, held_out = frame[len(frame) // 4 :], frame[: len(frame) // 4]
    parts = [held_out, *(held_out[20 * part : 20 * part + 20] for part in range(SMALL_FILES))]
    for place, part in enumerate([training, *parts]):
        part.to_csv(tmp_path / f"{place}.csv", index=False)

    trained = client.train(tmp_path / "0.csv", name=name, **SETS[file]).wait().result
    jobs = [client.score(name, tmp_path / f"{place + 1}.csv") for place in range(len(parts))]

    left_out = set(frame) - set(trained["columns"]) - set(SETS[file].values())
    assert (trained["champion"], trained["leaks"], left_out - {"compas_screening_date"}) == (True, [], set())
    assert [job.wait().result["scored"] for job in jobs] == [len(part) for part in parts]
