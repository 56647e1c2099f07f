"""The shapes that OpenAPI shows for the analysis routes."""

from pydantic import BaseModel, ConfigDict, Field

from gvf.api.schemas import EPISODES, Transition


class Logged(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"transitions": EPISODES[:4]}]})
    transitions: list[Transition]


class Estimate(BaseModel):
    value: float | None
    low: float | None = Field(description="With `high`, a 95% bootstrap interval.")
    high: float | None


class Evaluation(BaseModel):
    episodes: int
    ess: float = Field(description="The effective sample size, in episodes.")
    estimates: dict[str, Estimate] = Field(description="ois, wis, ois2, wis2, pris, wpdis and wpris.")
    steps: int
    mean_weight: float | None = Field(description="Near 1 where the log covers the target policy.")
    left_out: dict[str, int] = Field(description="Episodes that were `unfinished`, or had a `skipped` step.")
    warnings: list[str]


class Stability(BaseModel):
    stable: bool = Field(description="Whether the expected update converges for a small enough step size.")
    min_eigenvalue: float = Field(description="The least real part, without the zeros of redundant features.")
    max_alpha: float | None = Field(description="0 where unstable, and null for a learner with no step size.")
    standard_error: float | None = Field(description="Of `min_eigenvalue`.")
    conclusive: bool = Field(description="False where sampling noise could reverse `stable`.")
    learner: str
    alpha: float | None = Field(description="The step size that the learner would use.")
    diverges: bool = Field(description="It is not stable, or `alpha` is over `max_alpha`.")
    features: int
    rank: int
    steps: int
    summary: str
    advice: str | None
    warnings: list[str]
