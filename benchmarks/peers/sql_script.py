"""Score a table into another with pandas and LightGBM: MODEL URL."""

import sys

import lightgbm
import pandas as pd
from sqlalchemy import create_engine

path, url = sys.argv[1:]
engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
rows = pd.read_sql("SELECT * FROM book", engine)
risk = lightgbm.Booster(model_file=path).predict(rows.drop(columns="ID").to_numpy())
scores = pd.DataFrame({"ID": rows["ID"], "prediction": (risk >= 0.5).astype(int), "p_1": risk})
scores.to_sql("their_scores", engine, if_exists="append", index=False)
