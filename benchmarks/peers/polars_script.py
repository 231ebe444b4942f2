"""Score a file with Polars and LightGBM: MODEL DATA OUTPUT [reasons]."""

import sys

import lightgbm
import numpy as np
import polars as pl

path, data, output, *reasons = sys.argv[1:]
rows = pl.read_parquet(data) if data.endswith(".parquet") else pl.read_csv(data, infer_schema_length=10_000)
model, features = lightgbm.Booster(model_file=path), rows.drop("ID")
risk = model.predict(features.to_numpy())
scores = rows.select("ID", prediction=pl.Series(risk >= 0.5).cast(pl.Int8), p_1=pl.Series(risk))
if reasons:
    pushes = model.predict(features.to_numpy(), pred_contrib=True)[:, :-1]
    for rank, columns in enumerate(np.argsort(-pushes, axis=1)[:, :5].T, 1):
        scores = scores.with_columns(
            pl.Series(f"reason_{rank}", features.columns).gather(columns),
            pl.Series(f"contribution_{rank}", pushes[np.arange(len(pushes)), columns]),
        )
(scores.write_parquet if output.endswith(".parquet") else scores.write_csv)(output)
