"""Score a file."""

import sys

import joblib
import pandas as pd

path, data, output = sys.argv[1:]
model, columns = joblib.load(path)
rows = pd.read_csv(data)
risk = model.predict_proba(rows[columns].to_numpy())[:, 1]
pd.DataFrame({"ID": rows["ID"], "prediction": (risk >= 0.5).astype(int), "p_1": risk}).to_csv(
    output, index=False
)
