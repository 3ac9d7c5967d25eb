"""Every config key, its type and its default."""

import re
from collections import Counter
from contextlib import suppress
from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from mcpbench import limits
from mcpbench.storage import is_url


def as_text(value: Any) -> Any:
    """Labels and names are compared as text, whatever type YAML or Python gave them: 1, 1.0 and "1" are one label."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float | date) else value


def _as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | int) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def refuse_credentials(location: str) -> str:
    """Addresses are written to logs and to the run folder, so they may not hold a secret."""
    for link in location.split("::"):
        if is_url(link):
            parts = urlsplit(link)
            if parts.password is not None or re.match(r"([\w-]+=[^&]*(&|$))+$", parts.query):
                raise ValueError("holds a password or a signed query; put credentials in fsspec's configuration")
    return location


def algorithm_names(value: Any) -> list[str]:
    """From a list, or from the command line's `a,b`."""
    names = [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError("give a list of names, or a mapping from name to estimator")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} is listed twice")
    return list(names)


Text = Annotated[str, BeforeValidator(as_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class CsvConfig(Section):
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    columns: Names | None = None

    @field_validator("delimiter", mode="before")
    @classmethod
    def _tab(cls, value: Any) -> Any:
        """YAML turns \\t into a tab only inside double quotes."""
        return "\t" if value in ("\\t", "tab") else value


class DataConfig(Section):
    path: str = Field(min_length=1)
    target: Text
    task: Literal["classification", "regression"] | None = None
    positive: Text | None = None
    exclude: Names = ()
    categorical: Names = ()
    ordinal: dict[Text, Names] = {}
    csv: CsvConfig = CsvConfig()
    group: Text | None = None
    time: Text | None = None

    _no_secret = field_validator("path")(refuse_credentials)

    @model_validator(mode="after")
    def _roles_differ(self) -> Self:
        if self.target in (self.group, self.time, *self.exclude):
            raise ValueError(f"the target {self.target!r} cannot also be the group, the time or an excluded column")
        if self.group is not None and self.group == self.time:
            raise ValueError(f"{self.group!r} cannot be both group and time; keep `time` to test on later rows")
        for column, levels in self.ordinal.items():
            if column in self.categorical:
                raise ValueError(f"{column!r} is listed as both categorical and ordinal")
            if len(set(levels)) != len(levels) or len(levels) < 2:
                raise ValueError(f"the ordinal column {column!r} needs two or more levels, each listed once")
        return self


class DesignConfig(Section):
    kind: Literal["blocked", "crossed"] = "blocked"
    blocks: Whole | None = Field(default=None, le=limits.BLOCKS)
    train_blocks: Whole | None = Field(default=None, le=limits.BLOCKS)
    test_blocks: Whole | None = Field(default=None, le=limits.BLOCKS)
    train_rows: Whole | None = Field(default=None, ge=2)
    test_rows: Whole | None = Field(default=None, ge=1)
    stratify: bool = True
    power: Number = Field(default=0.8, ge=0.5, lt=1)
    curves: bool = True
    max_pooled_rows: Whole | None = Field(default=None, ge=2)

    @model_validator(mode="after")
    def _counts_suit_the_kind(self) -> Self:
        if self.kind == "blocked" and (self.train_blocks, self.test_blocks) != (None, None):
            raise ValueError("train_blocks and test_blocks belong to `kind: crossed`; a blocked design takes `blocks`")
        if self.kind == "crossed" and self.blocks is not None:
            raise ValueError("a crossed design takes train_blocks and test_blocks, not `blocks`")
        for name in ("blocks", "train_blocks", "test_blocks"):
            if (count := getattr(self, name)) is not None and count < 2:
                raise ValueError(f"{name} is {count}, but it takes at least 2 to measure how much scores vary")
        return self


class AlgorithmConfig(Section):
    estimator: Any = None  # a built-in name, an import path or a live estimator; by default the algorithm's own name
    params: dict[str, Any] = {}
    preprocess: Literal["auto", "none"] = "auto"
    select: bool = False
    timeout: Number | None = Field(default=None, gt=0)


class FeatureTestConfig(Section):
    permutations: Whole = Field(default=9999, ge=1, le=limits.PERMUTATIONS)
    test: Literal["association", "reliance"] = "association"


class GateConfig(Section):
    champion: Text


class Config(Section):
    data: DataConfig
    design: DesignConfig = DesignConfig()
    algorithms: dict[Text, AlgorithmConfig] | None = None
    metric: str | None = None
    costs: dict[Text, dict[Text, Annotated[Number, Field(ge=0)]]] | None = None
    comparison: Literal["pairwise", "tukey"] = "pairwise"
    margin: Number | None = Field(default=None, ge=0)
    alpha: Number = Field(default=0.05, gt=0, le=0.5)
    feature_tests: FeatureTestConfig | None = FeatureTestConfig()
    gate: GateConfig | None = None
    seed: Whole = Field(default=0, ge=0)

    @field_validator("metric", mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        if callable(value):
            raise ValueError('put the scorer in a module and give its import path, such as "my_metrics.scorer"')
        return value

    @field_validator("feature_tests", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        if isinstance(value, bool | str):
            with suppress(ValidationError):  # also `no` and `off`, as for every other switch
                return {} if TypeAdapter(bool).validate_python(value) else None
        return value

    @field_validator("algorithms", mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        """Accept a list of names, and a bare estimator in place of its section."""
        if isinstance(value, str | list | tuple):
            value = dict.fromkeys(algorithm_names(value))
        if not isinstance(value, dict):
            return value
        if len(value) > limits.ALGORITHMS:
            raise ValueError(f"{len(value):,} algorithms is over the limit of {limits.ALGORITHMS}")
        if len(value) < 2:
            raise ValueError(f"a comparison needs at least two algorithms, and {len(value)} is given")
        return {
            name: entry if isinstance(entry, dict | AlgorithmConfig) else {"estimator": entry}
            for name, entry in value.items()
        }
