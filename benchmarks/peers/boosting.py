"""LightGBM and CatBoost at their defaults. Each takes labelled rows to a model that gives probabilities."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Boosted:
    predict: Callable
    save: Callable[[str], object]

    def __call__(self, rows: pd.DataFrame):
        return self.predict(rows)


def lightgbm(rows: pd.DataFrame, labels: pd.Series, **options) -> Boosted:
    from lightgbm import LGBMClassifier

    def plain(frame: pd.DataFrame) -> pd.DataFrame:
        """It refuses some characters in a column's name."""
        return frame.set_axis(range(frame.shape[1]), axis=1)

    # Zero means OpenMP's threads, which are all the cores unless a projection asks for more.
    model = LGBMClassifier(n_jobs=0, verbose=-1, **options).fit(plain(rows), labels)
    return Boosted(lambda new: model.predict_proba(plain(new)), model.booster_.save_model)


def catboost(rows: pd.DataFrame, labels: pd.Series) -> Boosted:
    from catboost import CatBoostClassifier

    categories = list(rows.select_dtypes("category"))

    def as_text(frame: pd.DataFrame) -> pd.DataFrame:
        """It takes no gap in a category."""
        return frame.assign(**{name: frame[name].astype(object).fillna("").map(str) for name in categories})

    model = CatBoostClassifier(verbose=False, allow_writing_files=False)
    model.fit(as_text(rows), labels, cat_features=categories)
    return Boosted(lambda new: model.predict_proba(as_text(new)), model.save_model)
