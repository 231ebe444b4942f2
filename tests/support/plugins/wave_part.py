"""A toy kind of part: a sine wave in the column "tide", too quick for lookup tables or a kernel to follow.

Every test has it installed, so it proposes nothing unless the data has that column.
"""

from typing import Literal

import numpy as np

from svmq.core.data.examples import output_classes
from svmq.core.data.features import Encoder
from svmq.core.model.predictor import PredictorRecord
from svmq.core.parts.kinds import Part
from svmq.core.parts.settings import Settings
from svmq.core.parts.simple import SimpleCompanion, SimplePredictor
from svmq.core.records import Finite
from svmq.core.specs.certificates import Fit
from svmq.core.specs.description import PartDescription

COLUMN = "tide"


def sine(table, frequency):
    return np.nan_to_num(np.sin(frequency * table[COLUMN].values))[:, None]


class WaveSettings(Settings):
    kind: Literal["wave"] = "wave"
    frequency: float

    def describe(self):
        return PartDescription(
            name="a tidal wave",
            how_it_works="The wave rises & falls with the <tide>.",
            choices=["least squares"],
            numbers={"frequency": self.frequency},
        )

    def certify(self, solved):
        return super().certify(solved).model_copy(update={"gap_name": "ripple", "size": "one crest"})


class Wave(PredictorRecord, SimplePredictor):
    kind: Literal["wave"] = "wave"
    encoder: Encoder
    frequency: Finite
    heights: tuple[Finite, ...]
    offsets: tuple[Finite, ...]

    @property
    def features(self):
        return self.encoder.features

    @property
    def outputs(self):
        return len(self.heights)

    def margins(self, table, threads=1):
        return sine(table, self.frequency) * self.heights + self.offsets

    def contributions(self, table, outputs, threads=1):
        swell = sine(table, self.frequency) * np.take(self.heights, outputs)[:, None]
        return swell * [name == COLUMN for name in self.reason_names]

    def scaled(self, factor, offsets=()):
        heights, moved = factor * np.array(self.heights), factor * np.array(self.offsets) + (offsets or 0)
        return Wave(**dict(self) | {"heights": heights.tolist(), "offsets": moved.tolist()})

    def record(self):
        return self

    def with_arrays(self, arrays):
        return self


class WaveTrainer(SimpleCompanion):
    record = Wave

    def propose(self, task):
        asked = COLUMN in task.rows.take(task.training_rows[:1]).table
        return [WaveSettings(frequency=frequency) for frequency in (1, 2) if asked]

    def fit_examples(self, examples, settings):
        classes = output_classes(examples.labels)
        signs = np.where(examples.truth[:, None] == classes, 1.0, -1.0)
        design = np.column_stack([sine(examples.table, settings.frequency), np.ones(len(examples))])
        (heights, offsets), errors, *_ = np.linalg.lstsq(design, signs, rcond=None)
        wave = Wave(
            encoder=Encoder.fit(examples.table, examples.weights, "none"),
            frequency=settings.frequency,
            heights=heights.tolist(),
            offsets=offsets.tolist(),
        )
        return wave, [
            Fit.exact(examples.labels[at], error) for at, error in zip(classes, errors, strict=True)
        ]


PART = Part(settings=WaveSettings, record=Wave, trainer=WaveTrainer, joins_blends=True)
