"""The stage that turns each algorithm into its tuned form, and adds the blend. A plan decides every step of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.roster import Algorithm
from mcpbench.algorithms.settings import TrainingSet
from mcpbench.config.tuning import CURVES, BudgetPlan
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.metrics.search_loss import SearchLoss
from mcpbench.notices import Code, Notice
from mcpbench.tuning.blending import WeightSearch, can_blend, redivided
from mcpbench.tuning.finalists import MOST_FINALISTS, best_finalist
from mcpbench.tuning.search_sets import EXPORT
from mcpbench.tuning.spaces import Space, is_tuned
from mcpbench.tuning.trees import FAIR_RATE, GOOD_RATE, for_scoring, relative_rate, tree_limits
from mcpbench.tuning.tuner import Tuner

NO_PLAN = BudgetPlan(seconds=0)  # it limits nothing


@dataclass(frozen=True)
class Tuned:
    """The experiment with its algorithms in their tuned forms, and the searches behind them."""

    experiment: Experiment
    defaults: Mapping[str, Algorithm] = field(default_factory=dict)  # each tuned algorithm as it was before
    tuner: Tuner | None = None  # None if nothing was to be chosen
    with_few_trees: Sequence[str] = ()  # those that the plan gave fewer trees than they would have had


def needs_trials(experiment: Experiment) -> bool:
    config = experiment.config
    is_any_tuned = any(is_tuned(algorithm, config) for algorithm in experiment.algorithms)
    return is_any_tuned or config.blends or config.budget is not None or config.budget_plan is not None


def tune(experiment: Experiment, session: Session, plan: BudgetPlan = NO_PLAN) -> Tuned:
    """Tune and blend as the config asks, within a plan's limits."""
    return settle(Tuner(experiment, session), plan) if needs_trials(experiment) else Tuned(experiment)


def settle(tuner: Tuner, plan: BudgetPlan) -> Tuned:
    """Run whatever trials of the plan are still to be run, and return the outcome."""
    experiment = within_plan(tuner.experiment, plan)
    spaces = tuner.spaces
    tuned = [own.name for own in experiment.algorithms if spaces[own.name].is_searched]
    blended = [own.name for own in can_blend(experiment.algorithms)] if experiment.config.blends else []
    names = list(dict.fromkeys([*tuned, *blended]))
    for name in names:
        tuner.too_slow[name] |= set(plan.too_slow.get(name, ()))
    tuner.screen({name: plan.trials.get(name, spaces[name].trials) for name in names})
    tuner.confirm(names)
    counts = {name: plan.finalists.get(name, MOST_FINALISTS) for name in tuned if spaces[name].has_finalists}
    tuner.try_finalists(counts, tuner.larger_sets(plan.train_rows) if any(counts.values()) else {})

    sizes = _training_sizes(experiment)
    forms = {
        own.name: {place: tuned_form(tuner, own, place, rows, plan.most_trees) for place, rows in sizes.items()}
        for own in experiment.algorithms
    }
    rates = {name: relative_rate(spaces[name], own[EXPORT].tuned) for name, own in forms.items()}
    by_place: list[Mapping[TrainingSet, Algorithm]] = list(forms.values())
    notices = list(_failed_searches(tuner, tuned))
    if blended:
        blends = _blends(tuner, {name: forms[name] for name in _with_enough_trees(blended, rates, spaces)})
        if isinstance(blends, Notice):
            notices += [blends] if experiment.config.blend or blended[1:] else []
        else:
            by_place.append(blends)
    algorithms = [_with_variants(own) for own in by_place]
    defaults = {name: experiment.algorithm(name) for name in tuned if forms[name][EXPORT].tuned}
    limited = [name for name in tuned if _limit(tuner, name, plan.most_trees) < _limit(tuner, name, {})]
    few = [name for name in limited if rates[name] > GOOD_RATE]
    notices = [*experiment.notices, *notices]
    return Tuned(replace(experiment, algorithms=algorithms, notices=notices), defaults, tuner, few)


def within_plan(experiment: Experiment, plan: BudgetPlan) -> Experiment:
    """Return the experiment without what the plan has no time for."""
    if plan is NO_PLAN:
        return experiment
    config = experiment.config
    blocks = experiment.blocks
    if config.final:  # there is time for every fold, and the rounds of a race would leave workers idle
        config = config.model_copy(update={"final": config.final.model_copy(update={"race": False})})
    if CURVES in plan.skipped:
        blocks = replace(blocks, design=replace(blocks.design, curves=False))
    final, feature_folds = (
        partition and partition.capped(plan.train_rows) for partition in (experiment.final, experiment.feature_folds)
    )
    algorithms = [own for own in experiment.algorithms if own.name not in plan.left_out]
    experiment = replace(experiment, config=config, algorithms=algorithms, blocks=blocks)
    steps = () if plan.train_rows else experiment.steps
    return replace(experiment, final=final, feature_folds=feature_folds, steps=steps)


def _training_sizes(experiment: Experiment) -> dict[TrainingSet, int | None]:
    """Return the rows of each training set that may have settings of its own. Those of the blocks vary."""
    sizes: dict[TrainingSet, int | None] = {TrainingSet(experiment.blocks.stored.store.name): None}
    if folds := experiment.final or experiment.feature_folds:
        stored = folds.stored
        sizes |= {TrainingSet(stored.store.name, own.train): own.train_rows(stored.sizes) for own in folds.splits}
    # The export's learning rate is that of the fits that decide. Its trees then follow its rows.
    return sizes | {EXPORT: experiment.final.train_rows if experiment.final else None}


def tuned_form(
    tuner: Tuner, algorithm: Algorithm, place: TrainingSet, rows: int | None, most_trees: Mapping[str, int]
) -> Algorithm:
    """Return the algorithm with the settings that were chosen for a training set, or as it is if none were."""
    space = tuner.spaces[algorithm.name]
    if (choice := tuner.choice(algorithm.name, place)) is None:
        return algorithm
    limit = _limit(tuner, algorithm.name, most_trees)
    return replace(algorithm, tuned=for_scoring(space, choice.params, choice.result, limit, rows))


def _limit(tuner: Tuner, name: str, most_trees: Mapping[str, int]) -> int:
    return most_trees.get(name, max(tree_limits(tuner.spaces[name]), default=0))


def _with_variants(forms: Mapping[TrainingSet, Algorithm]) -> Algorithm:
    variants = {place: form for place, form in forms.items() if place != EXPORT}
    is_same = all(form.key == forms[EXPORT].key for form in variants.values())
    return forms[EXPORT] if is_same else replace(forms[EXPORT], variants=variants)


def _with_enough_trees(names: Sequence[str], rates: Mapping[str, float], spaces: Mapping[str, Space]) -> list[str]:
    """Return the names without any booster whose few trees leave it far behind its trials, on which weights rest."""
    boosters = [name for name in names if spaces[name].boosting]
    highest = 1.5 * max(FAIR_RATE, min((rates[name] for name in boosters), default=0))
    kept = [name for name in names if name not in boosters or rates[name] <= highest]
    return kept if len(kept) > 1 else list(names)


def _blends(
    tuner: Tuner, forms: Mapping[str, Mapping[TrainingSet, Algorithm]]
) -> dict[TrainingSet, Algorithm] | Notice:
    """Return the blend for each training set, or a warning that says why there is none."""
    experiment = tuner.experiment
    searches = {}
    for place in tuner.sets:
        choices = {name: search.choice for name in forms if (search := tuner.searches[name].get(place))}
        trials = {name: choice.trials for name, choice in choices.items() if choice}
        if len(trials) < 2:
            return Notice(Code.CHECK_FAILED, "There is no blend, as fewer than two algorithms could be tried for it.")
        uses_brier = all(tuner.main(name).loss.uses_brier for name in trials) or not experiment.metric.by_class
        searches[place] = WeightSearch(trials, SearchLoss(experiment.scoring, experiment.metric, uses_brier))
    outcomes = tuner.runner.run_in_order([Submission(search.unit, subject="blend") for search in searches.values()])
    weights: dict[TrainingSet, dict[str, float]] = {}
    for place, outcome in zip(searches, outcomes, strict=True):
        if isinstance(outcome, Failure):
            return Notice(Code.CHECK_FAILED, f"There is no blend, as choosing its weights failed: {outcome.cause}.")
        weights[place] = outcome
    chosen = {place: weights[EXPORT if tuner.shares_rows else place] for place in next(iter(forms.values()))}
    chosen |= _weights_at_size(tuner, weights[EXPORT], searches[EXPORT].loss)
    return {place: Blend.of([forms[name][place] for name in own], own.values()) for place, own in chosen.items()}


def _weights_at_size(
    tuner: Tuner, weights: Mapping[str, float], loss: SearchLoss
) -> dict[TrainingSet, dict[str, float]]:
    """Return the weights for each training set in which several members tried finalists, whose predictions decide.

    The member that leads on the search rows may be far behind on a whole training set.
    """
    searches = {}
    for place in tuner.finalist_sets:
        best = {name: best_finalist(tuner.finalists.get(name, {}).get(place, ())) for name in weights}
        if len(trials := {name: own.trials for name, own in best.items() if own}) > 1:
            searches[place] = WeightSearch(trials, loss, {name: weights[name] for name in trials})
    outcomes = tuner.runner.run_in_order([Submission(search.unit, subject="blend") for search in searches.values()])
    return {
        place: redivided(weights, search.trials, outcome)
        for (place, search), outcome in zip(searches.items(), outcomes, strict=True)
        if not isinstance(outcome, Failure)
    }


def _failed_searches(tuner: Tuner, names: Sequence[str]) -> Iterator[Notice]:
    for name in names:
        search = tuner.main(name)
        if search.choice is None:
            results = [*(own.result for own in search.confirmed.values()), *search.results]
            cause = next((result.cause for result in results if result.cause), "")
            message = f"Every trial of {name!r} failed, so it is compared with its defaults. One's cause: {cause}"
            yield Notice(Code.CHECK_FAILED, f"{message.rstrip('.')}.")
