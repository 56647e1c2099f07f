"""The table in a JSON document: its rows, its columns, or several series that have the same fields."""

from typing import Any

Rows = list[dict[str, Any]]

_LEAST_KEYED_ROWS = 20


def rows_in(value: Any) -> Rows:
    """The longest table, however deep it lies."""
    if isinstance(value, list):
        return _in_array(value)
    return _in_object(value) if isinstance(value, dict) else []


def _in_array(items: list[Any]) -> Rows:
    if all(isinstance(item, list) and not any(map(_is_nested, item)) for item in items):
        return [{f"column{k}": cell for k, cell in enumerate(item, 1)} for item in items]
    if not all(isinstance(item, dict) for item in items):
        return _joined({str(k): rows_in(item) for k, item in enumerate(items)})
    if len(items) == 1:
        return rows_in(items[0])
    # An object with no reading or time of its own only names the table that it holds.
    names = [" ".join(map(str, _own_values(item))) for item in items]
    if len(set(names)) == len(items) and all(map(_is_a_wrapper, items)):
        tables = {name: rows_in(item) for name, item in zip(names, items, strict=True)}
        if min(map(len, tables.values())) > len(items):
            return _joined(tables)
    return items


def _in_object(value: dict[str, Any]) -> Rows:
    if isinstance(value.get("columns"), list) and isinstance(rows := value.get("data", value.get("values")), list):
        table = [dict(zip(map(str, value["columns"]), row, strict=False)) for row in rows if isinstance(row, list)]
        index = value.get("index")
        if isinstance(index, list) and len(index) == len(table):
            return [{"index": key} | row for key, row in zip(index, table, strict=True)]
        return table
    parts = list(value.values())
    if parts and all(isinstance(part, dict) for part in parts):
        if all(key[:1].isdigit() for part in parts for key in part):
            keys = dict.fromkeys(key for part in parts for key in part)
            return [{"index": key} | {name: part.get(key) for name, part in value.items()} for key in keys]
        are_many = len(parts) >= _LEAST_KEYED_ROWS and not any(map(rows_in, parts))
        if are_many or all(key[:1].isdigit() for key in value):
            return [{"index": key} | row for key, row in value.items()]
    tables = {name: rows_in(part) for name, part in value.items()}
    lists = {name: part for name, part in value.items() if isinstance(part, list) and not _holds_objects(part)}
    longest = max(map(len, lists.values()), default=0)
    columns = {name: part for name, part in lists.items() if len(part) == longest}
    if all(tables[name] for name in columns) and all(map(_starts_rising, columns.values())):
        columns = {}  # Each is a series of its own, as `[[time, value], …]`.
    by_columns = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return by_columns if len(by_columns) >= max(map(len, tables.values()), default=0) else _joined(tables)


def _joined(tables: dict[str, Rows]) -> Rows:
    """The longest, with any others that have its fields. A column `series` tells them apart."""
    longest = max(tables.values(), key=len, default=[])
    alike = {name: rows for name, rows in tables.items() if rows and rows[0].keys() == longest[0].keys()}
    if len(alike) < 2:
        return longest
    return [
        row | {"series": f"{name}.{row['series']}" if "series" in row else name}
        for name, rows in alike.items()
        for row in rows
    ]


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def _holds_objects(items: list[Any]) -> bool:
    return any(isinstance(item, dict) for item in items)


def _own_values(value: Any) -> list[Any]:
    """Those that are in no array."""
    if isinstance(value, dict):
        return [leaf for part in value.values() for leaf in _own_values(part)]
    return [] if isinstance(value, list) else [value]


def _is_a_wrapper(item: dict[str, Any]) -> bool:
    values = _own_values(item)
    return all(isinstance(value, str) for value in values) and not all(value[:1].isdigit() for value in values)


def _starts_rising(rows: list[Any]) -> bool:
    """Whether the rows' first cells could be times."""
    firsts = [row[0] if isinstance(row, list) and row else None for row in rows]
    kinds = set(map(type, firsts))
    return (kinds <= {int, float} or kinds == {str}) and firsts == sorted(set(firsts))  # type: ignore[type-var]
