"""Score over HTTP, with no keys, checks or logs."""

import os

import joblib
import lightgbm
from flask import Flask, request

app, path = Flask(__name__), os.environ["MODEL_PATH"]
if path.endswith(".joblib"):
    model, _ = joblib.load(path)

    def risks(rows):
        return model.predict_proba(rows)[:, 1]
else:
    model = lightgbm.Booster(model_file=path)

    def risks(rows):
        return model.predict(rows, num_threads=1)


@app.post("/v1/models/credit/predict")
def predict():
    rows = [[value for name, value in row.items() if name != "ID"] for row in request.json["rows"]]
    return {"predictions": [{"probabilities": {"0": 1 - bad, "1": bad}} for bad in risks(rows).tolist()]}
