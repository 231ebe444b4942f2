"""Callers who each send one applicant at a time. `benchmarks.online` runs this."""

import json
import os
import random
from pathlib import Path

from locust import FastHttpUser, constant, constant_throughput, task

BODIES = [json.dumps({"rows": [row]}) for row in json.loads(Path(os.environ["ROWS_PATH"]).read_text())]
HEADERS = {"Authorization": f"Bearer {os.environ['API_KEY']}", "Content-Type": "application/json"}
RATE = float(os.environ["RATE_PER_USER"])


class Caller(FastHttpUser):
    wait_time = constant_throughput(RATE) if RATE else constant(0)

    @task
    def predict(self):
        self.client.post("/v1/models/credit/predict", data=random.choice(BODIES), headers=HEADERS)
