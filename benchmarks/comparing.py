"""What the benchmarks of whole commands share: their options, and their comparisons."""

from argparse import ArgumentParser, Namespace, RawTextHelpFormatter
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands import Measured, fresh_home
from benchmarks.measure import hardware

MILLION = 1_000_000

Part = Callable[[Path, Namespace], None]


def run_parts(description: str, parts: dict[str, tuple[Part, int | None]]) -> None:
    """Run the parts that the command line names, each in a fresh home. Each has its usual number of rows."""
    parser = ArgumentParser(description=description, formatter_class=RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--cores", type=int, default=16, help="the cores to project onto")
    parser.add_argument(
        "--only", choices=("real", "projected"), help="leave out the other comparison with a peer"
    )
    options = parser.parse_args()
    print(hardware())
    for name in options.parts:
        part, usual_rows = parts[name]
        rows = options.rows or usual_rows
        print(f"\n{name}, {rows:,} rows" if usual_rows else f"\n{name}", flush=True)
        with fresh_home() as folder:
            part(folder, Namespace(**vars(options) | {"rows": rows}))


def against_peer(
    ours: Callable[..., Measured], theirs: Callable[..., Measured], peer: str, options: Namespace
) -> None:
    """Compare two commands here, and projected. Each is called with `cores`, which is None for a real run."""
    if options.only != "projected":
        our, their = ours(cores=None), theirs(cores=None)
        print(
            f"Measured: svmq {our.seconds:.1f} s, {our.peak_mb:,.0f} MB; "
            f"{peer} {their.seconds:.1f} s, {their.peak_mb:,.0f} MB: {their.seconds / our.seconds:.2f}x",
            flush=True,
        )
    if options.only != "real":
        cores = options.cores
        our, their = ours(cores=cores), theirs(cores=cores)
        print(
            f"Projected onto {cores} cores: svmq {_describe(our, cores)}; {peer} {_describe(their, cores)}: "
            f"{their.ready.projected(cores) / our.ready.projected(cores):.2f}x, "
            f"or {their.ready.at_best(cores) / our.ready.projected(cores):.2f}x with the peer at its best",
            flush=True,
        )


def against_one_worker(with_workers: Callable[[int], Measured], cores: int) -> None:
    """Project both onto the same cores, so that one worker too has its client and servers beside it."""
    seconds = []
    for workers in (cores, 1):
        found = with_workers(workers)
        seconds.append(found.ready.projected(cores))
        print(f"Projected onto {cores} cores, SVMQ_WORKERS={workers}: {_describe(found, cores)}", flush=True)
    print(f"{seconds[1] / seconds[0]:.2f}x")


def _describe(found: Measured, cores: int) -> str:
    ready = found.ready
    alone = ready.projected(cores, range(2))
    return f"{ready.projected(cores):.2f} s ({alone:.2f} s serial or idle, {ready.cpu_seconds():.1f} CPU s)"
