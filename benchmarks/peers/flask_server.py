"""Score over HTTP, with no keys, checks or logs."""

import os

import joblib
from flask import Flask, request

app = Flask(__name__)
model, columns = joblib.load(os.environ["MODEL_PATH"])


@app.post("/v1/models/credit/predict")
def predict():
    rows = [[row[column] for column in columns] for row in request.json["rows"]]
    return {
        "predictions": [
            {"probabilities": {"0": good, "1": bad}} for good, bad in model.predict_proba(rows).tolist()
        ]
    }
