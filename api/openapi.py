"""The OpenAPI document, for routes that read their own bodies."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from gvf.api import problems
from gvf.api.schemas import Problem

_REFERENCE = "#/components/schemas/{model}"
# `/docs` shows the sections in this order, in which their examples work.
_SECTIONS = {
    "hordes": "A horde is one robot's questions, and all that it has learned.",
    "learning": "Steps in, and answers out. After the example's few steps, an answer says that it needs more.",
    "gvfs": "A GVF is one question.",
    "alarms": "When a stream is unlike itself. The example has too few steps for one, so acknowledging gives 404.",
    "plans": "What would follow some actions, and which are best. The example has too few steps for an answer.",
    "policies": "Acting by a policy, and improving a searched one.",
    "analysis": "Questions about logged episodes.",
    "storage": "Download a snapshot, and upload it again.",
    "operations": "Probes and metrics.",
    "removing": "Part of a horde.",
    "deleting": "The whole horde.",
}
_models: list[type[BaseModel]] = [Problem]


def body(model: type[BaseModel], *media_types: str) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    _models.append(model)
    extra: Any = model.model_config["json_schema_extra"]  # The schema's own copy has its keys sorted.
    content = {"schema": _reference(model), "example": extra["examples"][0]}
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
    document["tags"] = [{"name": name, "description": text} for name, text in _SECTIONS.items()]
    document["security"] = [{}, {"token": []}]
    problem = {"description": "A problem", "content": {problems.MEDIA_TYPE: {"schema": _reference(Problem)}}}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": problem, "503": problem}
            for parameter in operation.get("parameters", ()):
                if examples := parameter["schema"].get("examples"):
                    parameter["example"] = examples[0]  # Swagger UI fills a field in from this alone.
    return document


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}
