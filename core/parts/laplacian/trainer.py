"""The trainer of a blend's local SVMs. One task fits a fold, a gamma, some classes and some regions."""

import math
from collections.abc import Hashable, Sequence

from svmq.core.parts.kernel.settings import KernelChoice
from svmq.core.parts.kernel.trainer import title_of
from svmq.core.parts.laplacian.geometry import Geometry
from svmq.core.parts.laplacian.pieces import join_pieces
from svmq.core.parts.laplacian.predictor import LocalPredictor
from svmq.core.parts.laplacian.settings import NARROWEST_OF_MANY, SEARCHED, TRIED, LaplacianSettings
from svmq.core.parts.laplacian.sizes import region_size, rows_seen
from svmq.core.parts.tables.predictor import TablesPredictor
from svmq.core.parts.trainer import Companion, FitTask, PartFit, Saved
from svmq.core.specs.certificates import Fit
from svmq.core.specs.jobs import SearchSpec

# A step takes about this many rows, or one region if that is more.
ROWS_OF_A_PIECE = 40_000
# A preview takes about the first number of rows. With up to the second, every setting is tried in full.
ROWS_OF_A_PREVIEW, FEWEST_PREVIEWED_ROWS = 24_000, 6_000


class LaplacianTrainer(Companion[LaplacianSettings]):
    def propose(self, task: FitTask[LaplacianSettings]) -> list[LaplacianSettings]:
        lead = _tables(task)
        epsilon = None if task.labels else 0.0
        natural, searching = Geometry.learn(lead).natural_gamma, isinstance(task.spec, SearchSpec)
        return [
            LaplacianSettings(
                choice=KernelChoice(kernel="laplacian", loss="squared", gamma_factor=factor, epsilon=epsilon),
                C=c * max(1, lead.outputs / 2),
                gamma=factor * natural,
                residuals=residuals,
            )
            for factor, pairs in (SEARCHED if searching else TRIED).items()
            for c, residuals in pairs
            # The others make every row a support vector of every class, which is too slow for many classes.
            if lead.outputs == 1 or not (residuals or factor > NARROWEST_OF_MANY)
        ]

    def fit(self, task: FitTask[LaplacianSettings]) -> PartFit:
        # Imported here so that planning a job does not load Numba.
        from svmq.core.parts.laplacian.fitting import LocalFit

        return LocalFit(task, _tables(task)).run()

    def load(self, saved: Sequence[Saved]) -> tuple[LocalPredictor, list[Fit]]:
        return join_pieces(saved)

    def shared_work(self, settings: LaplacianSettings) -> Hashable:
        return settings.choice

    def rows_fitted(self, rows: int, outputs: int) -> int:
        return math.ceil(rows_seen(rows, outputs) / self.pieces(rows, outputs))

    def pieces(self, rows: int, outputs: int) -> int:
        seen = rows_seen(rows, outputs)
        return math.ceil(seen / max(ROWS_OF_A_PIECE, region_size(seen, outputs)))

    def preview_pieces(self, rows: int, outputs: int) -> int:
        if outputs > 1 or rows <= FEWEST_PREVIEWED_ROWS:
            return 0
        return max(1, round(rows_seen(rows, outputs) / ROWS_OF_A_PREVIEW))

    def title(self, settings: LaplacianSettings, among_others: bool) -> str:
        return title_of(settings)

    def certify_beside(self, others: Fit, own: Fit) -> Fit:
        shown = {"support_vectors": own.support_vectors, "laplacian": own}
        return super().certify_beside(others, own).model_copy(update=shown)


def _tables(task: FitTask[LaplacianSettings]) -> TablesPredictor:
    lead = task.lead()
    assert isinstance(lead, TablesPredictor)
    return lead
