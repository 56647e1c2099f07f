"""Questions about logged transitions, which learn nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response

from gvf.analysis import evaluation
from gvf.analysis.bounds import transitions_of
from gvf.analysis.stability import log_stability
from gvf.analysis.worker import Analysis, run_apart
from gvf.api import analysis_schemas as schemas
from gvf.api.bodies import json_response, read_json
from gvf.api.calls import hosted_horde, run
from gvf.api.concurrency import ConcurrencyLimit
from gvf.api.names import GvfName, HordeName
from gvf.api.openapi import body

router = APIRouter(prefix="/v1/hordes/{horde}/gvfs/{gvf}", tags=["analysis"])

# One at a time, and in no horde's thread, so that robots keep their pace and memory stays bounded.
_analyst = ThreadPoolExecutor(1, thread_name_prefix="gvf-analysis")
_places = ConcurrencyLimit(4, "analyses running or waiting")


@router.post("/evaluate", response_model=schemas.Evaluation, openapi_extra=body(schemas.Logged))
async def evaluate(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    """Importance-sampling estimates of the GVF's value at the episodes' first states. Learns nothing."""
    return await _analyse(request, horde, gvf, evaluation.evaluate)


@router.post("/stability", response_model=schemas.Stability, openapi_extra=body(schemas.Logged))
async def stability(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    """Whether the GVF's learner diverges, from its key matrix as an average per step. Learns nothing."""
    return await _analyse(request, horde, gvf, log_stability)


async def _analyse(request: Request, horde: str, gvf: str, analysis: Analysis) -> Response:
    transitions = transitions_of(await read_json(request))
    with _places:
        dry_run = await run(await hosted_horde(request, horde), lambda engine: engine.dry_run(gvf))
        return json_response(await asyncio.wrap_future(_analyst.submit(run_apart, analysis, dry_run, transitions)))
