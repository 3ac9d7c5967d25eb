"""The first stage: read the table, settle how to split it, and audit it, all before any row is placed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from mcpbench.algorithms.checks import may_need_every_column, names_column
from mcpbench.algorithms.roster import by_features
from mcpbench.commands.run.column_advice import with_advice
from mcpbench.commands.run.job import Job, provisional_roster
from mcpbench.commands.run.setup import cut_table, plan_run, read_table
from mcpbench.console.output import say
from mcpbench.errors import InputError, TaskError
from mcpbench.evaluation.experiment import Experiment, RunPlan
from mcpbench.evaluation.session import Session
from mcpbench.execution.units import FanOut
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.profile.audit import audit_table
from mcpbench.profile.sample import Sampler
from mcpbench.profile.search import FoundSplit, declared_grouping, find_split
from mcpbench.report.sentences import plain
from mcpbench.report.verdict.split import dependence, split_flag
from mcpbench.run_folder.store import data_folder
from mcpbench.summary import SplitChoice
from mcpbench.table.table import Table

STAGE = "Profiling"


@dataclass(frozen=True)
class PlannedTable:
    """A job, with its table as that job's split reads it and the plan for it."""

    job: Job
    table: Table
    plan: RunPlan

    def cut_like(self, other: Experiment, session: Session) -> Experiment:
        """Cut the table for the metric that the other experiment came to have, so that their scores compare."""
        for plan in filter(None, (self.plan, self.plan.fallback)):
            if plan.metric.name == other.metric.name:
                return cut_table(self.table, replace(plan, fallback=None), session)
        raise InputError(f"Its test rows would be too few for {other.metric.name}.")


@dataclass(frozen=True)
class Profile:
    """What the run is to do, after a look at its table."""

    deciding: PlannedTable  # under the split that decides, as if the job had declared it
    split: SplitChoice
    on_random_folds: PlannedTable | None  # if a stricter split was found
    notices: Sequence[Notice]

    def cut(self, session: Session) -> Experiment:
        """Cut the table under the split that decides."""
        with _explaining(self.split):
            return cut_table(self.deciding.table, self.deciding.plan, session)


def profile_table(job: Job, session: Session) -> Profile:
    """Settle the split and audit the columns, and print what was found, so that the user can stop before the fits."""
    steps = _Steps(session, session.runner(STAGE).fan_out)
    data = job.config.data
    given = steps.read(job)  # this refuses bad settings before the slower steps
    profile = Profile(given, data.split_choice, None, ())
    if data.split in ("copies", "order"):
        grouping = declared_grouping(steps.sampler(given), _columns(given), data.split)
        profile = replace(profile, deciding=steps.read(replace(job, grouping=grouping)))
    try:
        if data.leaves_split_open and (split := steps.find(given)):
            stricter = steps.read_under(split, given)
            profile = Profile(stricter, stricter.job.config.data.split_choice | {"found": True}, given, ())
        notices = steps.audit(profile.deciding)
        has_strong_leak = any(notice.columns and not notice.mild for notice in _leaks(notices))
        if data.split == "random" and has_strong_leak and (split := steps.find(given)) and split.tells_entities_apart:
            # The user expects to meet the same entities again, so a column that only tells them apart is no leak.
            notices = steps.audit(steps.read_under(split, given))
    except TaskError as error:
        message = f"The search for dependent rows and leaks failed ({error.cause}). Run the same command to try again."
        notices = [Notice(Code.PROFILE_FAILED, message)]
    profile = replace(profile, notices=with_advice(notices, job))
    say(_findings(profile), err=True)
    return profile


@contextmanager
def _explaining(split: SplitChoice) -> Iterator[None]:
    """Add to an InputError that it is about a split which the user did not ask for, if it is."""
    try:
        yield
    except InputError as error:
        if split["found"]:
            error.args = (
                f"{plain(dependence(split))}, so the run takes {split_flag(split)}. {error} "
                "If random folds are right for your use, pass --split random.",
            )
        raise


@dataclass(frozen=True)
class _Steps:
    """The steps of the stage, which share its cluster and its count of progress."""

    session: Session
    fan_out: FanOut

    def read(self, job: Job) -> PlannedTable:
        """Read the table and plan for it. A time column that an algorithm names stays a feature."""
        table = read_table(job, self.session, self.fan_out)
        data = job.config.data
        is_left_out = data.time not in (*table.schema.features, *data.exclude, *data.id)
        if data.time and is_left_out and any(names_column(own, data.time) for own in provisional_roster(job.config)):
            return self.read(_including(job, [*table.schema.features, data.time]))
        return PlannedTable(job, table, plan_run(job, self.session, table))

    def sampler(self, planned: PlannedTable) -> Sampler:
        return Sampler(planned.table.counts, planned.job.config.seed, data_folder(self.session.work), self.fan_out)

    def audit(self, planned: PlannedTable) -> list[Notice]:
        by_set = by_features(planned.plan.algorithms, planned.table.schema.features)
        users = {features: [algorithm.name for algorithm in own] for features, own in by_set.items()}
        return audit_table(self.sampler(planned), _columns(planned), users, planned.job.config.data.known)

    def find(self, given: PlannedTable) -> FoundSplit | None:
        return find_split(self.sampler(given), _columns(given))

    def read_under(self, split: FoundSplit, given: PlannedTable) -> PlannedTable:
        """Read the table under a split that was found. Its column stays a feature if an algorithm may need it."""
        job = given.job
        choice = split.choice
        features = given.table.schema.features
        if isinstance(column := choice["column"], str) and column in features:
            algorithms = given.plan.algorithms
            needs_all = any(map(may_need_every_column, algorithms))
            if choice["kind"] == "group" and (needs_all or any(names_column(own, column) for own in algorithms)):
                choice = choice | {"is_feature": True}
            elif needs_all:
                job = _including(job, features)
        with _explaining(choice):
            return self.read(replace(job.with_roles(job.config.data.with_split(choice)), grouping=split.grouping))


def _including(job: Job, features: Iterable[str]) -> Job:
    return job.with_roles(job.config.data.model_copy(update={"include": tuple(features)}))


def _columns(planned: PlannedTable) -> list[str]:
    """Return the columns to look at: the features that some algorithm gets, and the ids, which may name a group."""
    features = planned.table.schema.features
    used = set().union(*by_features(planned.plan.algorithms, features))
    return [*(name for name in features if name in used), *planned.job.config.data.id]


def _findings(profile: Profile) -> Iterator[str]:
    if profile.split["found"]:
        flag = split_flag(profile.split)
        yield f"{plain(dependence(profile.split))}, so the run takes {flag}, and also scores random folds."
    # The warnings themselves follow the verdict, so these lines only name them.
    leaks = _leaks(profile.notices)
    if suspects := list(dict.fromkeys(name for notice in leaks for name in notice.columns)):
        advice = next(notice.advice for notice in leaks if notice.columns)
        yield f"Suspected of leaking: {listing(suspects)}. You may stop the run now. {advice}"
    for notice in profile.notices:
        if notice.code in (Code.POSSIBLE_LEAK, Code.PROFILE_FAILED) and not notice.columns:
            yield f"{notice.code.heading}. The verdict will say more."


def _leaks(notices: Iterable[Notice]) -> list[Notice]:
    return [notice for notice in notices if notice.code == Code.POSSIBLE_LEAK]
