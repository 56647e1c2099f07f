"""An HTTP answer that is not the one asked for, as one of the errors in `gvf.errors`."""

import json
from typing import Any

from gvf.errors import Busy, Forbidden, GvfError, TooLarge, Unauthorized, Unavailable, from_problem, shown

_GATEWAY_ERRORS: dict[int, type[GvfError]] = {kind.status: kind for kind in (Unauthorized, Forbidden, TooLarge, Busy)}
_GATEWAY_ERRORS |= dict.fromkeys((502, 503, 504), Unavailable)


def refusal(status: int, body: bytes) -> GvfError:
    """The server's own error, or else what a gateway's status means, whatever its body."""
    problem = json_object(body) or {}
    if problem.get("status") == status and "detail" in problem and status not in (502, 504):
        return from_problem(problem)
    answer = f"HTTP {status} {shown(body[:200].decode(errors='replace'))}"
    if status in _GATEWAY_ERRORS:
        return _GATEWAY_ERRORS[status](answer)
    return GvfError(f"expected a gvf server's reply, got {answer}; is the url right, or a login page in the way?")


def json_object(body: bytes | str) -> dict[str, Any] | None:
    try:
        content = json.loads(body)
    except ValueError:
        return None
    return content if isinstance(content, dict) else None
