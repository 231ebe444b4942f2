"""Dealing faults from a seed, and injecting them a few at a time while jobs run.

The seed fixes the faults, their order and their lengths. What each one hits also depends on timing.
"""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait

from sqlalchemy import func, select

from svmq.store.db.tables import Attempt
from tests.faults.workload import HANG_SECONDS, Workload
from tests.support.waiting import wait_for

AT_ONCE = 4
LOOK_AHEAD = 20


def deal(faults, count, rng):
    """Every kind once, and then by weight up to `count`."""
    deck = faults + rng.choices(faults, [fault.weight for fault in faults], k=max(0, count - len(faults)))
    rng.shuffle(deck)
    return deck


class Storm:
    def __init__(self, setup, orders, seed):
        self._setup, self._workload = setup, Workload(setup, orders)
        self.rng = random.Random(seed)
        self._mended, self._failed = defaultdict(float), False
        self.counted, self.finished = [], self._workload.finished

    def blow(self, deck):
        """Returns once every job has ended. A fault that fell between jobs is dealt again."""
        while deck:
            with self._workload as workload:
                moments = self._inject_all(deck, workload)
            spans = [span for job in workload.finished for span in job.spans]
            hits = [any(start < moment < end for start, end in spans) for moment in moments]
            self.counted += [fault.name for fault, hit in zip(deck, hits, strict=True) if hit]
            deck = [fault for fault, hit in zip(deck, hits, strict=True) if not hit]

    def finish_every_kind(self):
        """A short storm may end before each kind of job has had its turn."""
        while not self._workload.has_done_every_kind():
            with self._workload:
                pass

    def _inject_all(self, deck, workload):
        """Each fault in turn, but the next few may pass one whose target is still under another."""
        waiting = {place: random.Random(self.rng.random()) for place in range(len(deck))}
        moments, active, done = [None] * len(deck), {}, self._tasks_done()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            try:
                while waiting or active:
                    for place in list(waiting)[:LOOK_AHEAD]:
                        taken = {deck[at].target for at in active.values()}
                        if len(active) < AT_ONCE and deck[place].target not in taken:
                            future = pool.submit(self._inject, deck[place], waiting.pop(place), done + place)
                            active[future] = place
                    for future in wait(active, 1, "FIRST_COMPLETED").done:
                        moments[active.pop(future)] = future.result()
                    workload.check()
                    assert not (crashes := self._setup.crashes()), crashes
            finally:
                self._failed = bool(active)
        return moments

    def _tasks_done(self):
        rows = self._setup.query(select(func.count()).where(Attempt.outcome == "succeeded"))
        return rows[0][0] if rows else 0

    def _inject(self, fault, rng, tasks_due):
        """The faults keep step with the work, one for each task, so that jobs go through all their stages."""
        # An outage waits until work has begun again since the last, or it would find nothing to break.
        since = self._mended[fault.target] if fault.outage else 0
        running = select(Attempt.task_id).where(Attempt.outcome.is_(None), Attempt.started_at > since)

        def strike():
            assert not self._failed
            if self._setup.query(running) and self._tasks_done() >= tasks_due:
                harm = fault.inject(self._setup, rng)
                if (seconds := next(harm, None)) is not None:
                    return harm, seconds
            return None

        harm, seconds = wait_for(strike, f"a chance to {fault.name}", HANG_SECONDS)
        moment = time.time()
        with (self._setup.site.folder / "faults.log").open("a") as log:
            print(f"{moment:.2f} {fault.name}, for {seconds:.2f} s", file=log)
        time.sleep(seconds)
        next(harm, None)
        if fault.outage:
            self._mended[fault.target] = time.time()
        return moment
