"""The guards let real, sound data through with no option but the target, the id and the risky label."""

import pandas as pd
import pytest

from svmq import HeldError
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
    "more/hr_job_change.csv.gz": {"target": "target", "positive": "1"},
    "more/amazon_access.csv.gz": {"target": "target", "positive": "1"},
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


def test_zeroed_repayment_columns_are_held_and_sound_parts_of_the_book_are_not(client, name):
    frame = pd.read_csv(public_data("credit_default.csv"))
    client.train(frame[:24_000], "default", name=name, id="ID", interactions=0, cv=0).wait()
    tonight, repayments = frame[24_000:], [f"PAY_{month}" for month in (0, 2, 3, 4, 5, 6)]

    for every in (1, 4):
        zeroed = tonight.copy()
        zeroed.loc[zeroed.index[::every], repayments] = 0
        with pytest.raises(HeldError, match=r'pile up on one value.*"PAY_'):
            client.score(name, zeroed).wait()
    for part in ("ID > 0", "EDUCATION == 2", "SEX == 1", "MARRIAGE == 2", "default == 1", "default == 0"):
        assert client.score(name, tonight.query(part)).wait().result["holds"] == []
