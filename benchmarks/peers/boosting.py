"""LightGBM and CatBoost. Each takes labelled rows to a model that gives probabilities, or numbers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

CAREFUL_FOLDS = 5
CAREFUL_SETTINGS = {"learning_rate": 0.06, "iterations": 3000, "early_stopping_rounds": 60}
QUIETLY = {"verbose": False, "allow_writing_files": False}


@dataclass(frozen=True)
class Boosted:
    predict: Callable
    save: Callable[[str], object]

    def __call__(self, rows: pd.DataFrame):
        return self.predict(rows)


def lightgbm(rows: pd.DataFrame, labels: pd.Series, **options) -> Boosted:
    from lightgbm import LGBMClassifier, LGBMRegressor

    def plain(frame: pd.DataFrame) -> pd.DataFrame:
        """It refuses some characters in a column's name."""
        return frame.set_axis(range(frame.shape[1]), axis=1)

    kind = LGBMRegressor if _are_numbers(labels) else LGBMClassifier
    # Zero means OpenMP's threads, which are all the cores unless a projection asks for more.
    model = kind(n_jobs=0, verbose=-1, **options).fit(plain(rows), labels)
    return Boosted(lambda new: _answers(model, plain(new)), model.booster_.save_model)


def catboost(rows: pd.DataFrame, labels: pd.Series) -> Boosted:
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = (CatBoostRegressor if _are_numbers(labels) else CatBoostClassifier)(**QUIETLY)
    model.fit(_without_gaps(rows), labels, cat_features=list(rows.select_dtypes("category")))
    return Boosted(lambda new: _answers(model, _without_gaps(new)), model.save_model)


def careful_catboost(rows: pd.DataFrame, labels: pd.Series) -> Callable[[pd.DataFrame], np.ndarray]:
    """Average five models, each stopped early on its own fold."""
    from catboost import CatBoostClassifier
    from sklearn.model_selection import StratifiedKFold

    categories, rows, models = list(rows.select_dtypes("category")), _without_gaps(rows), []
    for fitted, held in StratifiedKFold(CAREFUL_FOLDS, shuffle=True, random_state=0).split(rows, labels):
        model = CatBoostClassifier(cat_features=categories, **CAREFUL_SETTINGS, **QUIETLY)
        model.fit(rows.iloc[fitted], labels.iloc[fitted], eval_set=(rows.iloc[held], labels.iloc[held]))
        models.append(model)
    return lambda new: np.mean([model.predict_proba(_without_gaps(new)) for model in models], axis=0)


def _are_numbers(labels: pd.Series) -> bool:
    return labels.dtype.kind == "f"


def _answers(model, rows: pd.DataFrame) -> np.ndarray:
    return getattr(model, "predict_proba", model.predict)(rows)


def _without_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """CatBoost takes no gap in a category."""
    categories = frame.select_dtypes("category")
    return frame.assign(**{name: frame[name].astype(object).fillna("").map(str) for name in categories})
