"""A text message as something that a signal's `field` can be found in."""

import json
from typing import Any

from gvf.errors import shown
from gvf.readers.fields import Unreadable

_TEXT_BYTES = 2**22


def decode_text(payload: bytes) -> Any:
    """JSON, or a bare word or number that is not quite JSON, such as ON or +07.5."""
    if len(payload) > _TEXT_BYTES:
        raise Unreadable(f"{len(payload):,} bytes is over the limit of {_TEXT_BYTES:,}")
    text = payload.decode("utf-8-sig", errors="replace").strip("\0 \t\r\n")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if text[:1] in "{[":
            raise Unreadable(f"expected JSON or a bare number, got {shown(text)}: {error}") from None
        return text
