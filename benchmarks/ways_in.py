"""The three ways to ask svmq for something, behind the same methods, so that each feature is written once."""

import time
from pathlib import Path

import httpx

import svmq
from benchmarks.commands import SVMQ, run
from svmq.core.specs.states import UNFINISHED_JOB

POLL_SECONDS = 0.05


class CommandLine:
    """Each command works on the local home folder, and starts a worker of its own."""

    def job(self, kind: str, model: str, data: object, output: object = None, **options: object) -> str:
        words = {
            "train": ["train", data, "--name", model],
            "search": ["search", data, "--name", model],
            "adjust": ["models", "adjust", model, "--calibrate-on", data],
        }.get(kind, [kind, model, data])
        for name, value in options.items():
            words += [f"--{name.replace('_', '-')}", value]
        return run(*SVMQ, *words, *(["-o", output] if output else []), "--json").json()["id"]

    def report(self, job: str, path: Path) -> None:
        run(*SVMQ, "jobs", "download", job, "-o", path)

    def show(self, model: str) -> None:
        run(*SVMQ, "models", "show", model)

    def export(self, model: str, path: Path) -> None:
        run(*SVMQ, "models", "export", model, "-o", path)

    def audit(self, model: str, id: str) -> None:
        run(*SVMQ, "audit", model, id)


class Python:
    """A `Client` of a running service."""

    def __init__(self, client: svmq.Client) -> None:
        self.client = client
        self.show, self.export, self.audit = client.models.get, client.models.export, client.audit

    def job(self, kind: str, model: str, data: object, output: object = None, **options: object) -> str:
        if kind in ("train", "search"):
            job = getattr(self.client, kind)(data, name=model, **options)
        elif kind == "adjust":
            job = self.client.models.adjust(model, data, **options)
        else:
            job = getattr(self.client, kind)(model, data, *([output] if output else []), **options)
        return job.wait().id

    def report(self, job: str, path: Path) -> None:
        self.client.jobs.get(job).save_report(path)

    def predict(self, model: str, rows: list[dict], explain: bool) -> None:
        self.client.predict(model, rows, explain=explain)


class Http:
    """Plain requests to a running service."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def job(self, kind: str, model: str, data: Path, output: Path | None = None, **options: object) -> str:
        with data.open("rb") as file:
            dataset = self._ask("POST", "datasets", params={"name": data.name}, content=file).json()["id"]
        spec = {"kind": kind, "name" if kind in ("train", "search") else "model": model, **options}
        job = self._ask("POST", "jobs", json={"dataset": dataset, "spec": spec}).json()
        while job["state"] in UNFINISHED_JOB:
            time.sleep(POLL_SECONDS)
            job = self._ask("GET", f"jobs/{job['id']}").json()
        assert job["state"] == "succeeded", job
        if output:
            self._save(f"jobs/{job['id']}/scores", output, format=output.suffix[1:])
        return job["id"]

    def report(self, job: str, path: Path) -> None:
        self._save(f"jobs/{job}/report", path)

    def show(self, model: str) -> None:
        self._ask("GET", f"models/{model}").json()

    def export(self, model: str, path: Path) -> None:
        self._save(f"models/{model}/export", path, format=path.suffix[1:])

    def audit(self, model: str, id: str) -> None:
        self._ask("POST", f"models/{model}/audit", json={"id": id})

    def predict(self, model: str, rows: list[dict], explain: bool) -> None:
        self._ask("POST", f"models/{model}/predict", params={"explain": explain}, json={"rows": rows})

    def _ask(self, method: str, route: str, **parts: object) -> httpx.Response:
        answer = self._http.request(method, f"/v1/{route}", **parts)
        assert answer.is_success, answer.text
        return answer

    def _save(self, route: str, path: Path, **params: str) -> None:
        with self._http.stream("GET", f"/v1/{route}", params=params) as answer, path.open("wb") as file:
            file.writelines(answer.raise_for_status().iter_bytes())
