"""The forms of a spec's `actions`: a list of names, `{size: n}`, or continuous ones by name."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, RootModel, Tag

from gvf.spec.fields import Model, Name, Range, Unit

_MOST_DIMENSIONS = 1000


class ContinuousActions(Model):
    size: Annotated[int, Field(ge=1, le=_MOST_DIMENSIONS)]


class ActionDimension(Model):
    """One number of a continuous action."""

    range: Range | None = Field(None, description="What may be asked about. An action that was taken may lie outside.")
    unit: Unit | None = Field(None, description="For display.")


# In YAML, a bare `pump:` is null.
_DimensionOrNull = Annotated[ActionDimension, BeforeValidator(lambda given: {} if given is None else given)]


class NamedActions(RootModel[dict[Name, _DimensionOrNull]]):
    """Continuous actions by name, in the order of their numbers."""

    model_config = ConfigDict(frozen=True)
    root: Annotated[dict[Name, _DimensionOrNull], Field(min_length=1, max_length=_MOST_DIMENSIONS)]

    @property
    def size(self) -> int:
        return len(self.root)

    def __eq__(self, other: object) -> bool:
        """Unlike a dict's, it minds the order."""
        return isinstance(other, NamedActions) and list(self.root.items()) == list(other.root.items())


def _form(actions: Any) -> str:
    if not isinstance(actions, dict):
        is_sized, is_named = isinstance(actions, ContinuousActions), isinstance(actions, NamedActions)
        return "<sized>" if is_sized else "<named>" if is_named else "<listed>"
    # An action may be called `size`. And `{sise: 2}` is best refused as a misspelling.
    has_size = isinstance(actions.get("size"), int | float | str) or actions in ({}, {"size": None})
    is_one_count = len(actions) == 1 and isinstance(next(iter(actions.values())), int)
    return "<sized>" if has_size or is_one_count else "<named>"


DeclaredActions = Annotated[
    Annotated[list[Name], Field(min_length=1, max_length=10_000), Tag("<listed>")]
    | Annotated[ContinuousActions, Tag("<sized>")]
    | Annotated[NamedActions, Tag("<named>")],
    Discriminator(_form),
]
