"""What an installation says of itself over HTTP. The writer records it, and the tests ask again."""

# These tell of the moment, or are advice that is worded afresh at each reading.
PASSING = ("progress", "scheduler_running", "warnings")
AUDITED_ID = "L1-000002"


def ask(http, route):
    response = http.get(route)
    assert response.status_code == 200, f"{route}: {response.text}"
    return response.json(object_hook=lambda fields: {k: v for k, v in fields.items() if k not in PASSING})


def ask_everything(http):
    """Each route that shows something stored, with its answer."""
    answers = {}

    def record(route):
        answers[route] = ask(http, route)
        return answers[route]

    def record_list(route):
        page = record(f"{route}?limit=1000")
        assert page["next"] is None
        return page["items"]

    for route in ("datasets", "dead-letters", "keys"):
        record_list(f"/v1/{route}")
    for job in record_list("/v1/jobs"):
        record(f"/v1/jobs/{job['id']}")
        record_list(f"/v1/jobs/{job['id']}/tasks")
        if (job["kind"], job["state"]) == ("score", "succeeded"):
            record(f"/v1/jobs/{job['id']}/manifest")
    for model in record_list("/v1/models"):
        record(f"/v1/models/{model['name']}/history")
        record(f"/v1/models/{model['name']}/traffic")
        for version in range(1, model["latest_version"] + 1):
            record(f"/v1/models/{model['name']}:{version}")
    for schedule in record_list("/v1/schedules"):
        record(f"/v1/schedules/{schedule['name']}")
        record_list(f"/v1/schedules/{schedule['name']}/runs")
    return answers
