"""LightGBM and CatBoost at their defaults. Each takes labelled rows to a function that gives probabilities."""

import pandas as pd


def lightgbm(rows: pd.DataFrame, labels: pd.Series, threads: int = -1, **options):
    from lightgbm import LGBMClassifier

    def plain(frame: pd.DataFrame) -> pd.DataFrame:
        """It refuses some characters in a column's name."""
        return frame.set_axis(range(frame.shape[1]), axis=1)

    model = LGBMClassifier(n_jobs=threads, verbose=-1, **options).fit(plain(rows), labels)
    return lambda new: model.predict_proba(plain(new))


def catboost(rows: pd.DataFrame, labels: pd.Series, threads: int = -1):
    from catboost import CatBoostClassifier

    categories = list(rows.select_dtypes("category"))

    def as_text(frame: pd.DataFrame) -> pd.DataFrame:
        """It takes no gap in a category."""
        return frame.assign(**{name: frame[name].astype(object).fillna("").map(str) for name in categories})

    model = CatBoostClassifier(thread_count=threads, verbose=False, allow_writing_files=False)
    model.fit(as_text(rows), labels, cat_features=categories)
    return lambda new: model.predict_proba(as_text(new))
