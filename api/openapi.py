"""The OpenAPI document, for routes that read their own bodies."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from gvf.api import problems
from gvf.api.schemas import Problem

_REFERENCE = "#/components/schemas/{model}"
_models: list[type[BaseModel]] = [Problem]


def body(model: type[BaseModel], *media_types: str) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    _models.append(model)
    content = {"schema": _reference(model), "example": model.model_json_schema()["examples"][0]}
    return {
        "requestBody": {
            "required": True,
            "content": dict.fromkeys(("application/json", *media_types), content),
        }
    }


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    _, definitions = models_json_schema([(model, "validation") for model in _models], ref_template=_REFERENCE)
    components = document["components"]
    components["schemas"] = definitions["$defs"] | components["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["servers"] = [{"url": "."}]  # Relative to this document, so it holds behind a proxy's prefix.
    document["security"] = [{}, {"token": []}]
    problem = {"description": "A problem", "content": {problems.MEDIA_TYPE: {"schema": _reference(Problem)}}}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": problem, "503": problem}
    return document


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}
