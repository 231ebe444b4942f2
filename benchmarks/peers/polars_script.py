"""Score a file with Polars and LightGBM: MODEL DATA OUTPUT."""

import sys

import lightgbm
import polars as pl

path, data, output = sys.argv[1:]
rows = pl.read_csv(data, infer_schema_length=10_000)
risk = lightgbm.Booster(model_file=path).predict(rows.drop("ID").to_numpy())
rows.select("ID", prediction=pl.Series(risk >= 0.5).cast(pl.Int8), p_1=pl.Series(risk)).write_csv(output)
