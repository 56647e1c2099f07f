"""The errors that a horde raises, in process or through a server, and the wording that they share."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxlevel = 3


class GvfError(Exception):
    """The root of all errors. The text names the field, the value received and what was expected."""

    status: ClassVar[int] = 500
    title: ClassVar[str] = "Internal error"

    def problem(self) -> dict[str, Any]:
        """This error as an RFC 9457 problem."""
        kind = self.title.lower().replace(" ", "-")
        detail = str(self).encode(errors="backslashreplace").decode()
        return {"type": f"urn:gvf:{kind}", "title": self.title, "status": self.status, "detail": detail}


class InvalidInput(GvfError):
    """A spec, a transition or a file is wrong. Nothing was changed."""

    status, title = 422, "Invalid input"


class Malformed(InvalidInput):
    """A body or a frame could not be decoded."""

    status, title = 400, "Malformed input"


class TooLarge(InvalidInput):
    """The input is past a documented limit."""

    status, title = 413, "Too large"


class NotFound(GvfError):
    """There is no such horde, GVF or stream."""

    status, title = 404, "Not found"


class Conflict(GvfError):
    """The change would discard learning, or another sender has taken over the stream."""

    status, title = 409, "Conflict"


class Unavailable(GvfError):
    """The server or its store cannot be reached now. Sending again is safe."""

    status, title = 503, "Unavailable"


class Busy(Unavailable):
    """The horde's queue is full."""

    status, title = 429, "Busy"


class Unauthorized(GvfError):
    """The server wants a token, and got none or a wrong one."""

    status, title = 401, "Unauthorized"


class Forbidden(Unauthorized):
    """The token is read-only, or the request came from another site."""

    status, title = 403, "Forbidden"


def from_problem(problem: Mapping[str, Any]) -> GvfError:
    kinds = (InvalidInput, Malformed, TooLarge, NotFound, Conflict, Unavailable, Busy, Unauthorized, Forbidden)
    kind = next((kind for kind in kinds if kind.status == problem.get("status")), GvfError)
    return kind(problem.get("detail", problem))


def shown(value: object) -> str:
    """A user's value, cut short for a message."""
    return "null" if value is None else _brief.repr(value)


def expected(field: str, wanted: str, value: object) -> InvalidInput:
    return InvalidInput(f"{field}: expected {wanted}, got {shown(value)}")


def unknown(noun: str, name: object, known: Iterable[str]) -> str:
    """Says that `name` is not known, and offers the nearest that is."""
    names = list(known)
    by_lowercase = {known_name.lower(): known_name for known_name in names[:2000]}
    nearest = difflib.get_close_matches(str(name)[:80].lower(), by_lowercase, n=1)
    if nearest:
        return f"unknown {noun} {shown(name)}; did you mean {shown(by_lowercase[nearest[0]])}?"
    if not names:
        return f"unknown {noun} {shown(name)}; there are none"
    listed = ", ".join(names[:24]) + (", …" if len(names) > 24 else "")
    return f"unknown {noun} {shown(name)}; expected one of: {listed}"
