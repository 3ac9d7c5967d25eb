"""Every config key, its type and its default."""

import math
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from mcpbench import limits
from mcpbench.config.addresses import refuse_credentials
from mcpbench.config.grid import GridPoint, combinations, grid_values
from mcpbench.config.tuning import BLEND, BudgetPlan, as_seconds, search_space
from mcpbench.portable.text import as_text
from mcpbench.summary import SplitChoice
from mcpbench.task import Task
from mcpbench.utils.lengths import Length

SIZES = ("blocks", "train_blocks", "test_blocks", "train_rows", "test_rows")
SPLIT_KEYS = ("split", "group", "time")  # of `data`: those that the profile settles if none is declared
SQL_KEYS = ("where", "test", "query")  # of `data`
SWITCHES = ("feature_tests", "final")  # sections that may also be given as true or false


def as_switch(value: Any) -> bool | None:
    """Return the value as a boolean, accepting spellings such as `no` and `off`. Return None if it is not one."""
    if isinstance(value, bool | str):
        with suppress(ValidationError):
            return TypeAdapter(bool).validate_python(value)
    return None


def as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | int) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def algorithm_names(value: Any) -> list[str]:
    """Return the names in a list or in comma-separated text. Raise ValueError if one is repeated."""
    names = [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError("give a list of names, or a mapping from name to estimator")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} is listed twice")
    return list(names)


def group_choice(group: str | tuple[str, ...]) -> SplitChoice:
    """Return the split that this value of `data.group` declares."""
    if isinstance(group, str):
        return {"kind": "group", "column": group, "found": False}
    if len(group) == 1:
        return {"kind": "group", "column": group[0], "found": False, "is_feature": True}
    return {"kind": "group", "column": list(group), "found": False}


Text = Annotated[str, BeforeValidator(as_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
Integer = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
GridValues = Annotated[list[Any], BeforeValidator(grid_values)]


class ConfigSection(BaseModel):
    """A part of the config: immutable, and with no unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    key_names: ClassVar[dict[str, str]] = {}  # for a command whose users give some keys in another way

    @classmethod
    def name_of(cls, key: str) -> str:
        """Return what messages call a key such as `data.group`."""
        return cls.key_names.get(key, key)

    def identity(self, without: Collection[str] = ()) -> dict[str, Any]:
        """Return the keys that differ from their defaults, so that adding a key renames no default folder."""
        return self.model_dump(mode="json", exclude=set(without), exclude_defaults=True)


class CsvConfig(ConfigSection):
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    columns: Names | None = None

    @field_validator("delimiter", mode="before")
    @classmethod
    def _tab(cls, value: Any) -> Any:
        """Accept \\t and `tab` for the tab character, which YAML gives only inside double quotes."""
        return "\t" if value in ("\\t", "tab") else value


class DataConfig(ConfigSection):
    needs_features: ClassVar[bool] = True

    path: str = Field(min_length=1)
    target: Text
    task: Task | None = None
    positive: Text | None = None
    labels: Literal["exact", "merge"] | None = None  # for target classes that differ only by case or a full stop
    query: str | None = Field(default=None, min_length=1)
    where: str | None = None
    test: str | None = None  # a condition like `where`, which the user's own test rows meet
    include: Names | None = Field(default=None, min_length=1)
    exclude: Names = ()
    categorical: Names = ()
    ordinal: dict[Text, Names] = {}
    csv: CsvConfig = CsvConfig()
    split: Literal["auto", "random", "copies", "order"] = "auto"
    group: Text | tuple[Text, ...] | None = None  # a column, or several that identify a group together
    time: Text | None = None
    known: Names = ()  # confirmed to be known at the time of prediction
    id: Names = ()
    weight: Text | None = None
    exposure: Text | None = None  # the target is a count or an amount over this
    segments: Names = ()

    _no_secret = field_validator("path")(refuse_credentials)

    @property
    def group_columns(self) -> tuple[str, ...]:
        return (self.group,) if isinstance(self.group, str) else self.group or ()

    @property
    def has_groups(self) -> bool:
        """Whether some rows are kept together: those of a group, copies, or runs of consecutive rows."""
        return self.group is not None or self.split in ("copies", "order")

    @property
    def split_choice(self) -> SplitChoice:
        """The split that these settings declare, which is random if they declare none."""
        if self.test is not None:
            return {"kind": "test", "column": None, "found": False}
        if self.time is not None:
            return {"kind": "time", "column": self.time, "found": False}
        if self.group is not None:
            return group_choice(self.group)
        return {"kind": "random" if self.split == "auto" else self.split, "column": None, "found": False}

    @property
    def leaves_split_open(self) -> bool:
        """Whether the profile is to choose the split."""
        return self.split == "auto" and self.split_choice["kind"] == "random"

    def with_split(self, choice: SplitChoice | None) -> Self:
        """Return the settings with this split declared in place of their own, or with none. `test` stays."""
        update: dict[str, Any] = {"split": "auto", "group": None, "time": None}
        if choice and (column := choice["column"]) is not None:
            declared = (column,) if choice.get("is_feature") else column
            update[choice["kind"]] = tuple(declared) if isinstance(declared, list) else declared
        elif choice:
            update["split"] = choice["kind"]
        return self.model_copy(update=update)

    def rows_identity(self, without: Collection[str] = ()) -> dict[str, Any]:
        """Return `identity` without the keys that change neither how the table is read nor which rows it has."""
        return self.identity(without=["positive", "split", "known", *without])

    @model_validator(mode="after")
    def _roles_differ(self) -> Self:
        if self.group == ():
            raise ValueError("`group` lists no column")
        if self.split != "auto" and (kind := self.split_choice["kind"]) != self.split:
            raise ValueError(f"`split: {self.split}` and `{kind}` each say how to split the rows; give one of them")
        if self.target in (*self.group_columns, self.time, *self.exclude):
            raise ValueError(f"the target {self.target!r} cannot also be the group, the time or an excluded column")
        for name in self.include or ():
            if name in (self.target, *self.exclude):
                raise ValueError(f"`include` lists features, but {name!r} is the target or excluded")
        if {self.target, *(self.include or ())} & set(self.id) or len(set(self.id)) < len(self.id):
            raise ValueError("`id` must list each of its columns once, and neither the target nor one in `include`")
        if self.group is not None and self.group == self.time:
            raise ValueError(
                f"{self.group!r} cannot be both group and time; "
                f"keep --time {shlex.quote(self.group)} (data.time) to test on later rows"
            )
        features = (*(self.include or ()), *self.categorical, *self.ordinal)
        for role, column in (("weight", self.weight), ("exposure", self.exposure)):
            if column is not None and column in (self.target, self.group, self.time, *features):
                raise ValueError(
                    f"the {role} {column!r} cannot also be the target, the group, the time or a feature; "
                    "copy the column to use it twice"
                )
        has_classes = self.task is Task.CLASSIFICATION or self.positive is not None or self.labels == "merge"
        if self.exposure is not None and has_classes:
            raise ValueError("`exposure` is for a target that is a count or an amount, and not for classes")
        if self.target in self.segments:
            raise ValueError(
                f"the target {self.target!r} cannot be a segment: among rows with one outcome, a model that always "
                "predicts it would win"
            )
        for column, levels in self.ordinal.items():
            if column in self.categorical:
                raise ValueError(f"{column!r} is listed as both categorical and ordinal")
            if len(set(levels)) != len(levels) or len(levels) < 2:
                raise ValueError(f"the ordinal column {column!r} needs two or more levels, each listed once")
        return self


class DesignConfig(ConfigSection):
    kind: Literal["blocked", "crossed"] = "blocked"
    blocks: Integer | None = Field(default=None, le=limits.BLOCKS)
    train_blocks: Integer | None = Field(default=None, le=limits.BLOCKS)
    test_blocks: Integer | None = Field(default=None, le=limits.BLOCKS)
    train_rows: Integer | None = Field(default=None, ge=2)
    test_rows: Integer | None = Field(default=None, ge=1)
    stratify: bool = True
    power: Number = Field(default=0.8, ge=0.5, lt=1)
    curves: bool = True
    max_pooled_rows: Integer | None = Field(default=None, ge=2)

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


class FinalConfig(ConfigSection):
    train_rows: Annotated[Integer, Field(ge=2)] | Literal["all"] | None = None
    folds: Integer | None = Field(default=None, ge=2, le=limits.FOLDS)
    race: bool = True
    periods: Annotated[Integer, Field(ge=2, le=limits.FOLDS)] | str | None = None
    window: Annotated[Number, Field(gt=0)] | str | None = None
    gap: Annotated[Number, Field(ge=0)] | str | None = None

    @field_validator("train_rows", mode="wrap")
    @classmethod
    def _count_or_all(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value.strip().lower() if isinstance(value, str) else value)
        except ValidationError:
            raise ValueError(f"{value!r} should be a whole number of at least 2, or `all`") from None

    @property
    def set_rows(self) -> int | None:
        """The training rows, if they were given as a number."""
        return None if self.train_rows == "all" else self.train_rows

    @field_validator("periods", "window", "gap", mode="wrap")
    @classmethod
    def _number_or_length(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        """Parse text as a length of time. For a bad number, report only its own fault, not the union's two."""
        if isinstance(value, str):
            return str(Length.parse(value))
        try:
            return check(value)
        except ValidationError as error:
            fault = error.errors()[0]["msg"].removeprefix("Input ").removeprefix("Value error, ")
            raise ValueError(f"{value!r} {fault}, or a length such as '1 month'") from None


class AlgorithmConfig(ConfigSection):
    estimator: Any = None  # a built-in name, an import path or a live estimator; by default the algorithm's own name
    params: dict[str, Any] = {}
    preprocess: Literal["auto", "none"] = "auto"
    select: bool = False
    timeout: Number | None = Field(default=None, gt=0)
    grid: dict[str, GridValues] = {}  # empty in a Config, which holds one entry for each combination instead
    include: Names | None = None  # the only features that it gets
    exclude: Names = ()
    tune: bool | dict[str, Any] | None = None  # by default it is tuned if there is a budget
    trials: Integer | None = Field(default=None, ge=1, le=limits.TRIALS)
    threads: Integer | None = Field(default=None, ge=1)  # by default one, and any that are idle
    resources: dict[Text, Annotated[Number, Field(gt=0)]] = {}  # that a worker must declare, such as {GPU: 1}
    _point: GridPoint | None = None

    @field_validator("tune", mode="plain")
    @classmethod
    def _switch_or_space(cls, value: Any) -> Any:
        return as_switch(value) if value is None or as_switch(value) is not None else search_space(value)

    @model_validator(mode="after")
    def _set_once(self) -> Self:
        for name in self.grid.keys() & self.params.keys():
            raise ValueError(f"{name!r} is in both params and grid")
        for name in sorted((self.grid.keys() | self.params.keys()) & self.tuned_values.keys()):
            raise ValueError(f"{name!r} is in both tune and {'grid' if name in self.grid else 'params'}")
        if self.trials and self.tune is False:
            raise ValueError("`trials` would have no effect with `tune: false`")
        if self.include is not None and self.exclude:
            raise ValueError("give include or exclude, not both")
        return self

    @property
    def tuned_values(self) -> dict[str, Any]:
        """The choices or the range of each parameter that `tune` lists."""
        return self.tune if isinstance(self.tune, dict) else {}

    @property
    def asks_for_tuning(self) -> bool:
        return bool(self.tune or self.trials)

    @property
    def point(self) -> GridPoint | None:
        """The grid combination that this entry was expanded from, if any."""
        return self._point

    def expanded(self, name: str) -> Iterator[tuple[str, Self]]:
        """Yield the name and entry of each algorithm that this entry expands to: one for each grid point."""
        if not self.grid:
            yield name, self
            return
        estimator = name if self.estimator is None else self.estimator
        for point, params in combinations(name, self.grid):
            entry = self.model_copy(update={"estimator": estimator, "params": self.params | params, "grid": {}})
            entry._point = point
            yield point.name, entry


class FeatureTestConfig(ConfigSection):
    permutations: Integer = Field(default=9999, ge=1, le=limits.PERMUTATIONS)
    test: Literal["association", "reliance"] = "association"


class GateConfig(ConfigSection):
    champion: Text
    challenger: Text | None = None
    require: Literal["better", "no-worse"] | None = None  # of the challenger; by default `better`
    runs: Integer | None = Field(default=None, ge=1, le=limits.GATE_RUNS)  # that share alpha; by default this one alone

    @model_validator(mode="before")
    @classmethod
    def _has_a_champion(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.keys() & cls.model_fields.keys() and "champion" not in given:
            raise ValueError("name the one in production too, with --champion or gate.champion")
        return given

    @property
    def named(self) -> dict[str, str]:
        """The champion's name and any challenger's, by their keys."""
        return {"champion": self.champion} | ({} if self.challenger is None else {"challenger": self.challenger})


class SharedConfig(ConfigSection):
    """The keys that both `run` and `compare` take."""

    data: DataConfig
    metric: Any = None  # a name, with its parameter if it takes one; an import path; or a live scorer
    costs: dict[Text, dict[Text, Number]] | None = None  # a profit is a negative cost
    threshold: float | Literal["auto"] = "auto"
    margin: Number | None = Field(default=None, ge=0)
    alpha: Number = Field(default=0.05, gt=0, le=0.5)
    gate: GateConfig | None = None
    final: FinalConfig | None = FinalConfig()  # None if it is off

    @model_validator(mode="after")
    def _declared_columns_can_be_labels(self) -> Self:
        """Refuse `categorical` or `ordinal` for a column whose role would overrule it.

        DataConfig does not check this itself, since it must also read what earlier runs have stored.
        """
        data = self.data
        for key, columns in (("categorical", data.categorical), ("ordinal", data.ordinal)):
            roles: dict[object, str] = {data.time: "the time"}
            if data.task is Task.REGRESSION:
                roles[data.target] = "the target of a regression"
            if key == "ordinal":  # `categorical` keeps the spelling of these
                roles |= {data.group: "the group"} | dict.fromkeys(data.id, "an id")
            for column in columns:
                if column in roles and column not in data.segments:
                    raise ValueError(f"data.{key} would have no effect on {column!r}, which is {roles[column]}")
        return self

    @model_validator(mode="after")
    def _gate_can_be_passed(self) -> Self:
        challenger, require = map(self.name_of, ("gate.challenger", "gate.require"))
        if self.gate and self.gate.challenger == self.gate.champion:
            raise ValueError(f"{challenger} must name another than the champion, {self.gate.champion!r}")
        if self.gate and self.gate.require and self.gate.challenger is None:
            raise ValueError(f"{require} needs {challenger}, the one that is to be promoted")
        if self.gate and self.gate.require == "no-worse" and not self.margin:
            raise ValueError(
                f"{require} no-worse needs a margin above 0: the most that the challenger may lose. Give --margin"
            )
        return self

    @property
    def gate_rules(self) -> dict[str, Any]:
        """The gate's keys that are set, which `Rules` takes under the same names."""
        return self.gate.model_dump(exclude_none=True) if self.gate else {}

    @model_validator(mode="after")
    def _final_suits_the_test_rows(self) -> Self:
        if self.data.test is not None and self.final and (unused := self.final.identity(without=["train_rows"])):
            raise ValueError(
                f"final.{next(iter(unused))} would have no effect: with data.test each algorithm is fitted once, "
                "and scores it on the test rows"
            )
        return self

    @model_validator(mode="after")
    def _periods_have_a_time(self) -> Self:
        for key in ("periods", "window", "gap") if self.final and self.data.time is None else ():
            if getattr(self.final, key) is not None:
                given = self.name_of(f"final.{key}")
                raise ValueError(f"{given} needs --time (data.time), the column that says when each row happened")
        return self

    @field_validator("metric")
    @classmethod
    def _name_or_scorer(cls, value: Any) -> Any:
        """Check the type, and write a mapping as text: {name: pinball, quantile: 0.9} as pinball(quantile=0.9)."""
        if isinstance(value, Mapping) and isinstance(name := value.get("name"), str):
            parameters = ", ".join(f"{key}={item}" for key, item in value.items() if key != "name")
            return f"{name}({parameters})" if parameters else name
        if not (value is None or callable(value) or (isinstance(value, str) and value)):
            raise ValueError(
                "give a metric's name, a mapping such as {name: pinball, quantile: 0.9}, a scorer, or its import path"
            )
        return value

    @field_validator("threshold", mode="plain")
    @classmethod
    def _auto_or_probability(cls, value: Any) -> Any:
        if value == "auto":
            return value
        with suppress(ValidationError):
            return TypeAdapter(Annotated[Number, Field(ge=0, le=1)]).validate_python(value)
        raise ValueError(f"{value!r} should be `auto`, or a probability from 0 to 1")

    @field_serializer("metric", when_used="json")
    def _without_live_scorer(self, value: Any) -> str | None:
        """Leave out a live scorer, which has no JSON form. A run records its name instead."""
        return None if callable(value) else value

    @field_validator(*SWITCHES, mode="before", check_fields=False)
    @classmethod
    def _switch(cls, value: Any) -> Any:
        if (is_on := as_switch(value)) is None:
            return value
        return {} if is_on else None


class Config(SharedConfig):
    """The config of a run."""

    design: DesignConfig = DesignConfig()
    algorithms: dict[Text, AlgorithmConfig] | None = None
    comparison: Literal["pairwise", "tukey"] = "pairwise"
    feature_tests: FeatureTestConfig | None = FeatureTestConfig()
    seed: Integer = Field(default=0, ge=0)
    minimal_features: bool | tuple[str, ...] = False  # True means the recommended algorithm
    budget: Annotated[float, BeforeValidator(as_seconds)] | None = None
    blend: bool | None = None  # by default there is one if there is a budget
    budget_plan: BudgetPlan | None = None

    @property
    def blends(self) -> bool:
        """Whether a blend is wanted. An algorithm of that name takes the place of the one that a budget would add."""
        return self.budget is not None and BLEND not in (self.algorithms or ()) if self.blend is None else self.blend

    @field_validator("minimal_features", mode="before")
    @classmethod
    def _switch_or_names(cls, value: Any) -> Any:
        if (is_on := as_switch(value)) is not None:
            return is_on
        if not isinstance(value, str | list | tuple):
            raise ValueError("give true, false or a list of algorithms' names")
        return tuple(algorithm_names([as_text(name) for name in as_list(value)]))

    @model_validator(mode="after")
    def _keys_have_what_they_need(self) -> Self:
        """Refuse keys that would have no effect without a margin or a final, or beside periods."""
        if self.minimal_features and self.data.test is not None:
            raise ValueError(
                "minimal_features needs several folds to show that a set of features is enough for any fit, and "
                "data.test gives one test set. Search on the training rows alone, with --where (data.where) in place "
                "of data.test"
            )
        if self.minimal_features and not self.margin:
            raise ValueError(
                "minimal_features needs a `margin` above 0: the most that dropping features may lose. Give --margin"
            )
        if self.blend and BLEND in (self.algorithms or ()):
            raise ValueError(f"with `blend: true`, no algorithm can be named {BLEND!r}")
        if self.data.segments and self.final is None:
            raise ValueError("data.segments are compared on full-size predictions; set `final: true`")
        if self.final and self.final.folds is not None and self.final.periods is not None:
            raise ValueError("with data.time the folds are periods; give final.periods alone")
        return self

    @field_validator("algorithms", mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        """Accept a list of names, and a bare estimator in place of its section."""
        if isinstance(value, str | list | tuple):
            value = dict.fromkeys(algorithm_names(value))
        if not isinstance(value, dict):
            return value
        return {
            name: entry if isinstance(entry, dict | AlgorithmConfig) else {"estimator": entry}
            for name, entry in value.items()
        }

    @field_validator("algorithms")
    @classmethod
    def _expand_grids(cls, entries: dict[str, AlgorithmConfig] | None) -> dict[str, AlgorithmConfig] | None:
        if entries is None:
            return None
        count = sum(math.prod(map(len, entry.grid.values())) for entry in entries.values())
        if count > limits.ALGORITHMS:
            note = ", one for each combination in a grid," * any(entry.grid for entry in entries.values())
            raise ValueError(f"{count:,} algorithms{note} is over the limit of {limits.ALGORITHMS}")
        if count < 2:
            raise ValueError(f"a comparison needs at least two algorithms, and {count} is given")
        expanded = [named for name, entry in entries.items() for named in entry.expanded(name)]
        algorithm_names([name for name, _ in expanded])  # refuses a repeated name
        return dict(expanded)
