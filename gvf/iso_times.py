"""Times as senders write them."""

from datetime import datetime, tzinfo

LATEST_SECONDS = 1e11
"""Beyond the year 5000. A larger number counts milliseconds or less."""


def unix_time(text: str, zone: tzinfo, after: float) -> float:
    """Text with no offset is in `zone`. Raises `ValueError`.

    An hour comes twice when summer time ends, and the time that this one comes `after` says which is meant.
    """
    moment = datetime.fromisoformat(text.strip())
    try:
        if moment.tzinfo is not None:
            return moment.timestamp()
        first = moment.replace(tzinfo=zone).timestamp()
        return first if first > after else max(first, moment.replace(tzinfo=zone, fold=1).timestamp())
    except OverflowError as error:
        raise ValueError(str(error)) from None
