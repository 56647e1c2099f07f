"""A wide table at another rate. Each tick has the latest readings, and none from after it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from gvf.errors import InvalidInput
from gvf.readers.cells import Mask, Numbers, Positions, filled_forward
from gvf.readers.chunks import Chunk, rows_at_once
from gvf.readers.options import Roles
from gvf.readers.sheet import Sheet

MOST_TICKS_A_ROW = 1000
_OF_ONE_STEP = ("reward", "behavior_prob", "terminated", "truncated")


class Ticks(NamedTuple):
    times: Numbers
    places: Positions
    """For each row, the first tick that is not before it."""


def has_outcomes(sheet: Sheet, roles: Roles) -> bool:
    """What followed one step would be lost, or counted again, at another rate."""
    is_named = any(name in _OF_ONE_STEP or name in ("next.reward", "next.done") for name in sheet.columns)
    return is_named or roles.one_step or any(role in roles.columns for role in _OF_ONE_STEP)


def is_finer_than(tick: float, rate: float) -> bool:
    """Than a coarse clock, so that a tick's readings would crowd into one new row, and leave others empty."""
    return tick * rate > 1.5


def crowded_out(sheet: Sheet, names: list[str], rows: Positions, places: Positions) -> tuple[int, int]:
    """How many readings give way to a later one in the same new row, and how many there are in all."""
    lost, count, done, last = 0, 0, 0, np.full(len(names), np.nan)
    for readings in sheet.blocks(names, rows):
        own = np.where(np.isnan(readings), np.nan, places[done : done + len(readings), None])
        latest = filled_forward(np.vstack((last, own)))
        lost, count = lost + int((own == latest[:-1]).sum()), count + int(np.isfinite(own).sum())
        done, last = done + len(readings), latest[-1]
    return lost, count


def ticks_of(times: Numbers, is_last: Mask, rate: float) -> Ticks:
    """`times` rise within each stretch of rows, and no tick lies between two stretches."""
    stretches: Positions = np.cumsum(is_last) - is_last
    origins = times[np.append(True, is_last[:-1])]
    # Ticks fall between rows that are at the same rate, so their jitter repeats or drops none.
    own = np.ceil((times - origins[stretches]) * rate - 0.5)
    if own[is_last].sum() > MOST_TICKS_A_ROW * len(times):
        raise InvalidInput(f"--rate: {rate:g} steps a second is over a thousand for each row")
    lengths = own[is_last].astype(np.int64) + 1
    firsts = np.cumsum(lengths) - lengths
    counts = np.arange(lengths.sum()) - np.repeat(firsts, lengths)
    return Ticks(np.repeat(origins, lengths) + (counts + 0.5) / rate, firsts[stretches] + own.astype(np.int64))


def resampled(sheet: Sheet, names: list[str], held: Collection[str], rows: Positions, places: Positions) -> Sheet:
    """A tick with no new reading has none, so that it is not scored, except in the columns that must be `held`."""
    new = Sheet(sheet.path, _chunks(sheet, names, held, rows, places), sheet.reader)
    for name in names:
        old, column = sheet.columns[name], new.columns[name]
        # Text among numbers is still refused, and a counter is still one though it no longer counts by one.
        column.first_text, column.unit, column.role = old.first_text, old.unit, old.why_no_sensor()
    return new


def repeats(sheet: Sheet, name: str, rows: Positions, places: Positions) -> Mask:
    """By tick: whether the column has no new reading."""
    found = np.ones(int(places[-1]) + 1, bool)
    found[places[~np.isnan(sheet.column(name)[rows])]] = False
    return found


def _chunks(
    sheet: Sheet, names: list[str], held: Collection[str], rows: Positions, places: Positions
) -> Iterator[Chunk]:
    columns = [sheet.columns[name] for name in names]
    # An action may be a word that is also a number, such as `on`.
    texts = {c.name: sheet.labels(c.name) for c in columns if c.is_text or (c.name in held and c.truths)}
    numeric = [name for name in names if name not in texts]
    is_held, last = np.array([name in held for name in numeric], bool), np.full(len(numeric), np.nan)
    size, count = rows_at_once(len(names)), int(places[-1]) + 1
    for start in range(0, count, size):
        ticks = np.arange(start, min(start + size, count))
        block = np.full((len(ticks), len(numeric)), np.nan)
        done, end = np.searchsorted(places, [start, start + size])
        for readings in sheet.blocks(numeric, rows[done:end]):
            row, column = np.nonzero(~np.isnan(readings))
            block[places[done + row] - start, column] = readings[row, column]
            done += len(readings)
        filled = filled_forward(np.vstack((last, block)))[1:]
        last, latest = filled[-1], rows[np.searchsorted(places, ticks, "right") - 1]
        numbers = dict(zip(numeric, np.where(is_held, filled, block).T, strict=True))
        words = {name: [labels.names[code] for code in labels.codes[latest]] for name, labels in texts.items()}
        yield Chunk(len(ticks), {name: words[name] if name in words else numbers[name] for name in names})
