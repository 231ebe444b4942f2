"""Online scoring."""

import hmac
import time
from typing import Annotated, Any

import pydantic_core
import structlog
from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import ValidationError

from svmq.api.http.access import OnlineCaller
from svmq.api.http.bodies import refuse_deep_nesting
from svmq.api.http.paths import PathWord
from svmq.api.http.problems import problem_response
from svmq.api.online.routing import requested_ref
from svmq.api.online.scorer import OnlineScorer
from svmq.api.views.predictions import PredictionRequest, Predictions
from svmq.core.errors import InputError, SvmqError, TooLargeError, UsageError
from svmq.core.limits import MAX_EXPLAINED_ROWS, MAX_PREDICTION_ROWS
from svmq.core.model.sensitive import notice_cautions
from svmq.core.records import describe_invalid
from svmq.core.specs.jobs import Explained

router = APIRouter(tags=["predictions"])

# The body is parsed by hand, because it may have to be decrypted first.
BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": PredictionRequest.model_json_schema()}},
    }
}

log = structlog.get_logger()


@router.post("/models/{name}/predict", response_model=Predictions, openapi_extra=BODY)
async def predict(
    caller: OnlineCaller,
    request: Request,
    name: PathWord,
    explain: Annotated[bool, Query(description="Add the top five reasons.")] = False,
    reasons: Annotated[Explained | None, Query(description="The same, as in a batch job.")] = None,
    x_model_version: Annotated[int | None, Header(ge=1, lt=10**9, description="Pins a version.")] = None,
) -> Response:
    """Score up to 1,000 rows, exactly as a batch job would.

    Every row needs every column of the model, with null for a missing value. A bad row is rejected alone;
    if all are bad, the answer is 422. With `SVMQ_PAYLOAD_SECRET` set, both bodies are `application/jose`.
    """
    started, state = time.monotonic(), request.app.state
    scorer: OnlineScorer = request.app.scorer
    secret = state.store.settings.payload_secret
    body, sealed = await request.body(), False
    rows: list[dict[str, Any]] = []
    model = version = None
    try:
        if secret is not None:
            body, sealed = _unsealed(body, secret.get_secret_value()), True
        routes = await scorer.routes(requested_ref(name, x_model_version))
        model = routes.main.name
        rows = _parse(body, explain or reasons is not None)
        predictions = await scorer.predict(routes, rows, reasons or ("all" if explain else None))
        request.state.counted = True  # The scorer has counted the request, so the middleware must not.
        answer = _answer(model, predictions)
        version = answer["model_version"]
        response = Response(pydantic_core.to_json(answer), media_type="application/json")
    except SvmqError as error:
        response = problem_response(error)
    seconds = time.monotonic() - started
    if model is not None:  # An unknown model name must not become a Prometheus label.
        scorer.meter.count_request(model, version, response.status_code, seconds)
    if not caller.local:
        log.info(
            "prediction",
            request_id=request.state.id,
            model=model,
            model_version=version,
            inference_time_ms=round(1000 * seconds, 2),
            rows=len(rows),
            status=response.status_code,
            key=caller.name,
            input_hash=hmac.digest(state.hash_key, body, "sha256").hex()[:32],
        )
    return _sealed(response, secret.get_secret_value()) if sealed else response


def _parse(body: bytes, explain: bool) -> list[dict[str, Any]]:
    try:
        rows = PredictionRequest.model_validate_json(body).rows
    except ValidationError as error:
        raise UsageError(
            f'{describe_invalid(error.errors()[0])} Send {{"rows": [{{"column": value}}]}}.'
        ) from None
    if len(rows) > (most := MAX_EXPLAINED_ROWS if explain else MAX_PREDICTION_ROWS):
        raise TooLargeError(
            f"The request has {len(rows):,} rows, and the limit is {most:,}: submit a scoring job."
        )
    return rows


def _answer(model: str, predictions: list[dict[str, Any]]) -> dict[str, Any]:
    if all(prediction["status"] == "rejected" for prediction in predictions):
        raise InputError(f"Row 1, {predictions[0]['note']}.")
    version, *others = {prediction["model_version"] for prediction in predictions}
    cited = (reason["column"] for prediction in predictions for reason in prediction.get("reasons") or ())
    warnings = notice_cautions(cited)
    return {
        "model": model,
        "model_version": None if others else version,
        "fallback": any("fallback_from" in prediction for prediction in predictions),
        "predictions": predictions,
        **({"warnings": warnings} if warnings else {}),
    }


def _unsealed(body: bytes, secret: str) -> bytes:
    from svmq.wire.sealing import unseal

    refuse_deep_nesting(plain := unseal(body, secret, time.time()))
    return plain


def _sealed(response: Response, secret: str) -> Response:
    """Encrypt a response. A refusal is encrypted too, as it may quote a customer's value."""
    from svmq.wire.sealing import MEDIA_TYPE, seal

    return Response(
        seal(bytes(response.body), secret, time.time()), response.status_code, media_type=MEDIA_TYPE
    )
