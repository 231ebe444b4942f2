"""Jobs over plain HTTP, and from another machine."""

import io
import json

import pytest

import svmq
from tests.support.data import loans, read_rows, save
from tests.support.site import Site


def upload(http, frame):
    return http.post("/v1/datasets", params={"name": "book.csv"}, content=frame.to_csv(index=False)).json()[
        "id"
    ]


def test_submitting_answers_202_and_a_key_gives_the_same_job_for_the_same_content_only(http, credit, name):
    def submit(seed):
        body = {"dataset": upload(http, loans(20, seed)), "spec": {"kind": "score", "model": "credit"}}
        return http.post("/v1/jobs", json=body, headers={"Idempotency-Key": name})

    first, repeated, other = submit(1), submit(1), submit(2)

    assert (first.status_code, repeated.status_code, other.status_code) == (202, 202, 409)
    assert http.get(first.headers["Location"]).json()["id"] == first.json()["id"] == repeated.json()["id"]


def test_pages_neither_skip_nor_repeat_as_new_items_arrive(http):
    ids = [upload(http, loans(5, seed)) for seed in range(5)]

    first = http.get("/v1/datasets", params={"limit": 3}).json()
    upload(http, loans(5))
    second = http.get("/v1/datasets", params={"limit": 2, "after": first["next"]}).json()

    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]


def test_an_upload_past_the_limit_is_refused_whether_or_not_it_states_its_size(remote, http, credit):
    body = b"a,b\n" + b"1,2\n" * 1_500_000

    assert http.post("/v1/datasets", content=body).status_code == 413
    with pytest.raises(svmq.InputError, match="limit of 5 MB"):
        remote.score("credit", io.BytesIO(body))


def test_too_many_unfinished_jobs_give_429(site):
    http = site.http(site.start_api(max_queued_jobs=1))
    body = {"dataset": upload(http, loans(50)), "spec": {"kind": "train", "name": "m", "target": "outcome"}}

    first, second = (http.post("/v1/jobs", json=body) for _ in range(2))

    assert (first.status_code, second.status_code, second.headers["Retry-After"]) == (202, 429, "10")


def test_the_command_line_works_from_a_machine_with_only_a_url_and_a_key(service, api, name, tmp_path):
    save(loans(200), tmp_path / "loans.csv")
    (tmp_path / "key").write_text(service.key("train"))

    with Site(tmp_path, url=api.url, api_key_file=tmp_path / "key") as laptop:
        laptop.run(
            "train", "loans.csv", "--target", "outcome", "--name", name, "--cv", 2, "--report", "r.html"
        )
        job = laptop.json("score", name, "loans.csv", "--id", "id", "-o", "scores.csv")

    assert (len(read_rows(tmp_path / "scores.csv")), "<svg" in (tmp_path / "r.html").read_text()) == (
        200,
        True,
    )
    assert json.loads((tmp_path / "scores.csv.manifest.json").read_text())["job"] == job["id"]
    assert not (tmp_path / "home").exists()
