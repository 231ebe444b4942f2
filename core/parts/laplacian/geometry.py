"""Learning the Laplacian kernel's distance metric from the fitted lookup tables.

Each numeric column is rescaled so that values lie further apart where its table changes most, and is weighted
by its share of the margin's variance.
"""

from typing import cast

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.distributions import Distribution
from svmq.core.data.features import CategoryFeature, Encoder, NumberFeature
from svmq.core.data.table import Numbers, Table
from svmq.core.parts.tables.axes import travel
from svmq.core.parts.tables.bins import CODE
from svmq.core.parts.tables.predictor import TablesPredictor

# A column's weight is its variance to this power. At 0 all columns would count alike.
EMPHASIS = 0.35


def learn_geometry(predictor: TablesPredictor, table: Table, weights: Floats) -> Encoder:
    """Return an encoder whose distances reflect the columns' effects in the lookup tables.

    Categorical columns keep their usual distance, so a numeric column's weight is relative to their mean.
    """
    variances = sum(
        each.scheme.by_column(each.scheme.variances(each.values, each.scheme.shares(predictor.background)))
        for each in predictor.tables
    )
    emphases = (np.asarray(variances) + 1e-12) ** EMPHASIS
    named = [isinstance(feature, CategoryFeature) for feature in predictor.features]
    emphases /= emphases[named].mean() if any(named) else emphases.max()
    features = [
        _stretched(predictor, column, cast(Numbers, table[feature.name]), weights, emphases[column])
        if isinstance(feature, NumberFeature)
        else feature
        for column, feature in enumerate(predictor.features)
    ]
    return Encoder(scale="rank", features=features)


def _stretched(
    predictor: TablesPredictor, column: int, numbers: Numbers, weights: Floats, emphasis: float
) -> NumberFeature:
    cut = cast(NumberFeature, predictor.features[column])
    cuts = predictor.binner.cuts[cut.name]
    amounts = numbers.without(cuts.special)
    feature = NumberFeature.fit(cut.name, amounts, weights, "rank").model_copy(
        update={"special": cuts.special}
    )
    if not feature.knots:
        return feature
    bins = np.empty(len(feature.knots), CODE)
    cuts.find(np.array(feature.knots), bins)
    own = np.array(
        [each.scheme.table(each.values, column)[: cuts.shape.ordered] for each in predictor.tables]
    )
    known = ~np.isnan(amounts.values)
    spread = Distribution.of(amounts.values[known], weights[known])

    def standardised(curve: Floats) -> Floats:
        values = np.interp(spread.values, feature.knots, curve)
        mean, deviation = Distribution(values, spread.shares).mean_and_deviation()
        return (curve - mean) / (deviation if deviation > 1e-9 else np.inf)

    ranks = standardised(standardised(np.array(feature.ranks)) + standardised(travel(own)[bins]))
    return feature.model_copy(
        update={"ranks": tuple(ranks.tolist()), "center": 0.0, "factor": float(emphasis)}
    )
