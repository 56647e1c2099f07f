"""A spec's topics as patterns, in which a `+` stands for one level and names the stream."""

from collections.abc import Iterator, Sequence

from gvf.errors import InvalidInput, shown


class Topics:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = list(patterns)
        self._wild = {pattern: pattern.split("/") for pattern in patterns if "+" in pattern.split("/")}
        self.plain = set(patterns) - set(self._wild)
        for pattern in patterns:
            if any(level != "+" and ("+" in level or "#" in level) for level in pattern.split("/")):
                raise InvalidInput(f"topic: expected no `#`, and each `+` alone between slashes, got {shown(pattern)}")
        if len({levels.count("+") for levels in self._wild.values()}) > 1:
            raise InvalidInput(f"topic: expected the same number of `+` in each, got {shown(list(self._wild))}")

    @property
    def name_streams(self) -> bool:
        return bool(self._wild)

    def matches(self, topic: str) -> Iterator[tuple[str, str | None]]:
        """Each pattern that fits, with the stream that it names, if it has a `+`."""
        if topic in self.plain:
            yield topic, None
        levels = topic.split("/")
        for pattern, wanted in self._wild.items():
            if len(levels) == len(wanted) and all(w in ("+", level) for w, level in zip(wanted, levels, strict=True)):
                yield pattern, "/".join(level for w, level in zip(wanted, levels, strict=True) if w == "+")
