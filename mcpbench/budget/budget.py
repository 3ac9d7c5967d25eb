"""A run's budget: its plan, which is made once and stored, and the optional stages, which get the time that is left."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TypeVar

from mcpbench import seeds
from mcpbench.algorithms.identity import identify
from mcpbench.budget.costs import Costs
from mcpbench.budget.planning import make_plan
from mcpbench.config.model import Config
from mcpbench.config.tuning import BudgetPlan
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.session import Session
from mcpbench.execution.runner import OutOfTimeError
from mcpbench.storage.folder import json_bytes
from mcpbench.tuning.search_sets import EXPORT
from mcpbench.tuning.stage import NO_PLAN, Tuned, settle, tune
from mcpbench.tuning.tuner import Tuner

T = TypeVar("T")
_FOLDER = "budget"  # in work/
_REPORT_SECONDS = 3.0  # to stop the workers and write the report


class Budget:
    """The time of a run, from `start` by `time.monotonic`. With no budget or plan, it has no limit."""

    def __init__(self, config: Config, session: Session, start: float) -> None:
        self._session = session
        self._seconds = config.budget
        self._start = start
        self._costs: Costs | None = None
        self._file: str | None = None
        self._lock = threading.Lock()  # optional stages may run side by side
        self.plan = NO_PLAN
        if config.budget_plan and config.budget in (None, config.budget_plan.seconds):
            self.plan = config.budget_plan
            self._seconds = None

    @property
    def is_limited(self) -> bool:
        return self._seconds is not None or self.plan is not NO_PLAN

    def exempt(self, start_up: Callable[[], object]) -> None:
        """Call a step of starting up, whose time does not count."""
        before = time.monotonic()
        start_up()
        self._start += time.monotonic() - before

    def tune(self, experiment: Experiment, has_random_folds: bool) -> Tuned:
        """Tune by the plan, which is made first unless the config has it or this same request has made it before."""
        if self._seconds is None:
            return tune(experiment, self._session, self.plan)
        tuner = Tuner(experiment, self._session)
        self._costs = Costs(tuner, max(1, self._session.cluster.slots))
        folder = experiment.work / _FOLDER
        self._file = f"{_request_key(tuner)}.json"
        if stored := folder.read_json(self._file):
            self.plan = BudgetPlan(**stored["plan"])
            if stored["is_finished"]:
                self._seconds = None
        else:
            # A trial that was too slow is not run again, even under a larger budget, since later trials follow from it.
            files = {name: f"slow-{_search_key(tuner, name)}.json" for name in tuner.searches}
            tuner.too_slow = {name: set(folder.read_json(file) or ()) for name, file in files.items()}

            def remember_slow() -> None:
                for name, numbers in tuner.too_slow.items():
                    if numbers:
                        folder.write(files[name], json_bytes(sorted(numbers)))

            self.plan = make_plan(self._costs, self._seconds, self._end, has_random_folds, remember_slow)
            self._store(is_finished=False)
        return settle(tuner, self.plan)

    def if_time(
        self, name: str, stage: Callable[[Session], T], estimate: Callable[[Costs], float] = lambda costs: 0.0
    ) -> T | None:
        """Run an optional stage and return its result, or else return None and record that there was no time for it."""
        if name in self.plan.skipped:
            return None
        if self._seconds is None or self._costs is None:
            return stage(self._session)
        # Past the deadline a stage still gets the results that are stored.
        deadline = self._end if estimate(self._costs) < self._end - time.monotonic() else -1.0
        try:
            return stage(replace(self._session, deadline=deadline))
        except OutOfTimeError:
            with self._lock:
                self.plan = replace(self.plan, skipped=[*self.plan.skipped, name])
            return None

    def attempt(self, name: str, stage: Callable[[Session], T], seconds: list[float]) -> T | None:
        """Call `if_time` for a stage whose fits take about so many seconds each."""
        return self.if_time(name, stage, lambda costs: costs.in_parallel(seconds))

    def finish(self) -> BudgetPlan | None:
        """Store the plan with all that was skipped, and return it. Return None if the run has no budget."""
        self._store(is_finished=True)
        return None if self.plan is NO_PLAN else self.plan

    @property
    def _end(self) -> float:
        assert self._seconds is not None
        return self._start + self._seconds - _REPORT_SECONDS

    def _store(self, *, is_finished: bool) -> None:
        if self._file:
            content = json_bytes({"plan": asdict(self.plan), "is_finished": is_finished})
            (self._session.work / _FOLDER).write(self._file, content)


def _search_key(tuner: Tuner, name: str) -> str:
    """Return a digest of all that decides an algorithm's trials."""
    search = tuner.searches[name][EXPORT]
    scoring = (tuner.experiment.scoring.key, tuner.experiment.metric.name)
    values = identify(dict(search.space.values))[0]
    return seeds.digest(tuner.experiment.key, search.rows.rows.name, search.algorithm.key, values, scoring)


def _request_key(tuner: Tuner) -> str:
    """Return a digest of the budget and of every setting that its plan depends on."""
    config = tuner.experiment.config
    searches = {name: (_search_key(tuner, name), space.trials) for name, space in tuner.spaces.items()}
    reporting = ["data", "algorithms", "metric", "budget_plan", "alpha", "comparison", "margin"]
    return seeds.digest(config.identity(without=reporting), searches)
