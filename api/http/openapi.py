"""The OpenAPI document, and a page for it that needs no network."""

from importlib.resources import files
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from svmq.api.http.problems import MEDIA_TYPE, ProblemDocument
from svmq.wire.problems import PROBLEMS

ASSETS = "/docs/assets"


def install_documentation(app: FastAPI) -> None:
    describe = app.openapi

    def describe_with_refusals() -> dict[str, Any]:
        return app.openapi_schema or _add_refusals(describe())

    app.openapi = describe_with_refusals  # type: ignore[method-assign]
    app.mount(ASSETS, StaticFiles(directory=str(files("fastapi_offline") / "static")))

    @app.get("/docs", include_in_schema=False)
    def show_documentation() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="/openapi.json",
            title="svmq API",
            swagger_js_url=f"{ASSETS}/swagger-ui-bundle.js",
            swagger_css_url=f"{ASSETS}/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={"validatorUrl": None},
        )


def _add_refusals(document: dict[str, Any]) -> dict[str, Any]:
    """Add API keys and problem documents, which FastAPI cannot see because the middleware handles them."""
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Problem"] = ProblemDocument.model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    titles = {str(problem.status): problem.title for problem in reversed(PROBLEMS)}
    components["responses"] = {
        status: {"description": titles[status], "content": content} for status in sorted(titles)
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [{"key": []}, {}] if path == "/healthz" else [{"key": []}]
            operation["responses"] |= {
                status: {"$ref": f"#/components/responses/{status}"} for status in sorted(titles)
            }
    return document
