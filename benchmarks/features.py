"""Every feature's time through the command line, Client and HTTP, on made-up inputs of several shapes.

    python -m benchmarks.features SHAPE... [--through command client http] [--only WORD...] [--scale 0.1]

small    2,000 rows of 17 columns
large    2,000,000 rows of the same, of which 300,000 train
wide     100,000 rows of 1,000 columns, of which 20,000 train
texts    500,000 rows with free text, of which 100,000 train
levels   1,000,000 rows with categories of up to 30,000 levels, of which 100,000 train

Each cell has the seconds and, in brackets, the CPU seconds of all processes. `--only` keeps the features
whose names hold one of its words, and the training and scoring that they need.
"""

import argparse
import gzip
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.books import load_table, write
from benchmarks.commands import fresh_home
from benchmarks.measure import hardware
from benchmarks.shapes import SHAPES, Shape
from benchmarks.ways_in import CommandLine, Http, Python
from svmq.host.resources import usable_cores
from tests.support.servers import Postgres
from tests.support.site import Site

Way = CommandLine | Python | Http
Feature = Callable[[Way], object]
NEEDED = ("train", "score")
FEWEST_ROWS = 1_000
ROWS_PER_PART = 250_000
SEARCHED_ROWS = 5_000
PREDICTED_ROWS = 100


class Features:
    """One shape's features, in an order in which each finds what it needs."""

    def __init__(self, shape: Shape, scale: float, folder: Path, stack: ExitStack) -> None:
        self._shape, self._folder, self._stack = shape, folder, stack
        self._training = shape.book(max(FEWEST_ROWS, int(scale * shape.training_rows)), seed=0)
        self._book = shape.book(max(FEWEST_ROWS, int(scale * shape.rows)), seed=1)
        self._trained: dict[Way, str] = {}

    def __iter__(self) -> Iterator[tuple[str, Callable[[], Feature], tuple[type, ...]]]:
        """Yield each feature's name, a function that prepares it, and the ways that do not offer it."""
        own = self._shape.ending
        yield "train", self._train, ()
        yield "search", self._search, ()
        yield "score", partial(self._score, own, ".csv"), ()
        for ending in sorted({".csv", ".parquet", ".jsonl", ".csv.gz"} - {own}):
            yield f"score from {ending}", partial(self._score, ending, ".csv"), ()
        for ending in (".parquet", ".jsonl"):
            yield f"score to {ending}", partial(self._score, own, ending), ()
        yield "score parts to parts", partial(self._score, "", "/"), (Http,)
        yield "score PostgreSQL tables", self._score_table, (Http,)
        yield "score a pandas frame", self._score_frame, (CommandLine, Http)
        yield "score with reasons", partial(self._score, own, ".csv", reasons="all"), ()
        yield "score by segment", partial(self._score, own, ".csv", by="region"), ()
        yield "evaluate", partial(self._job, "evaluate", by="region"), ()
        yield "adjust", partial(self._job, "adjust", approve=0.8), ()
        yield "backtest", self._backtest, ()
        yield "audit", lambda: lambda way: way.audit(_model(way), "A1-7"), ()
        yield "report", lambda: lambda way: way.report(self._trained[way], self._output(way, ".html")), ()
        yield "show a model", lambda: lambda way: way.show(_model(way)), ()
        for ending in (".json", ".sql", ".onnx", ".csv"):
            yield f"export {ending}", partial(self._export, ending), ()
        yield "predict one row", partial(self._predict, 1, False), (CommandLine,)
        yield (
            f"predict {PREDICTED_ROWS} with reasons",
            partial(self._predict, PREDICTED_ROWS, True),
            (CommandLine,),
        )

    def _file(self, ending: str) -> Path:
        if not (path := self._folder / f"book{ending}").exists():
            if ending == ".csv.gz":
                with self._file(".csv").open("rb") as plain, gzip.open(path, "wb", 1) as packed:
                    shutil.copyfileobj(plain, packed)
            else:
                write(self._book.iter_slices(ROWS_PER_PART), path)
        return path

    def _output(self, way: Way, ending: str) -> Path | str:
        name = f"{self._folder}/{_model(way)}-output{ending}"
        return name if ending == "/" else Path(name)

    def _train(self) -> Feature:
        data = write([self._training], self._folder / f"training{self._shape.ending}")
        # Only an additive model can be exported in every form.
        options = {"target": "bad", "id": "id", "kernel": "additive"}
        return lambda way: self._trained.setdefault(way, way.job("train", _model(way), data, **options))

    def _search(self) -> Feature:
        data = write([self._training[:SEARCHED_ROWS]], self._folder / f"searched{self._shape.ending}")
        return lambda way: way.job(
            "search", f"{_model(way)}-searched", data, target="bad", id="id", kernel="rbf"
        )

    def _job(self, kind: str, **options: object) -> Feature:
        data = self._file(self._shape.ending)
        return lambda way: way.job(kind, _model(way), data, **options)

    def _score(self, ending: str, output: str, **options: object) -> Feature:
        data = self._file(ending)
        return lambda way: way.job("score", _model(way), data, self._output(way, output), **options)

    def _score_table(self) -> Feature:
        os.environ["SVMQ_CONNECTION_DW"] = url = self._stack.enter_context(Postgres()).new_database()
        load_table(url, "book", self._file(".csv"))
        return lambda way: way.job("score", _model(way), "sql://dw/book", f"sql://dw/{_model(way)}")

    def _score_frame(self) -> Feature:
        frame = self._book.to_pandas()
        return lambda way: way.client.score(_model(way), frame).wait().to_frame()

    def _backtest(self) -> Feature:
        data = write([self._book.select("id", "bad")], self._folder / "outcomes.csv")
        return lambda way: way.job("backtest", _model(way), data)

    def _export(self, ending: str) -> Feature:
        return lambda way: way.export(_model(way), self._output(way, f"-model{ending}"))

    def _predict(self, count: int, explain: bool) -> Feature:
        rows = json.loads(self._book[:count].write_json())
        return lambda way: way.predict(_model(way), rows, explain)


def _model(way: Way) -> str:
    return type(way).__name__.lower()


def cpu_seconds() -> float:
    """Add up the CPU time of this process and its descendants, including those that have ended."""
    total, ours = 0.0, psutil.Process()
    for process in (ours, *ours.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def timed(feature: Feature, way: Way) -> str:
    cpu, started = cpu_seconds(), time.perf_counter()
    feature(way)
    return f"{time.perf_counter() - started:.2f} ({cpu_seconds() - cpu:.1f})"


def open_ways(names: list[str], folder: Path, stack: ExitStack) -> list[Way]:
    ways: dict[str, Way] = {"command": CommandLine()}
    if set(names) - set(ways):
        (folder / "service").mkdir()
        site = stack.enter_context(Site(folder / "service", workers=usable_cores()))
        site.start("scheduler")
        site.start_worker()
        api = site.start_api()
        ways |= {"client": Python(site.client(url=api.url, api_key=site.key())), "http": Http(site.http(api))}
    return [ways[name] for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="+", choices=SHAPES)
    parser.add_argument("--through", nargs="+", choices=(ways := ["command", "client", "http"]), default=ways)
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--scale", type=float, default=1, help="a multiple of the usual rows")
    options = parser.parse_args()
    print(hardware())
    for shape in options.shapes:
        print(f"\n{shape:28}", *(f"{name:>15}" for name in options.through), flush=True)
        with fresh_home() as folder, ExitStack() as stack:
            ways = open_ways(options.through, folder, stack)
            for name, prepare, lacking in Features(SHAPES[shape], options.scale, folder, stack):
                if name in NEEDED or any(word in name for word in options.only):
                    feature = prepare()
                    cells = ["" if isinstance(way, lacking) else timed(feature, way) for way in ways]
                    print(f"{name:28}", *(f"{cell:>15}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
