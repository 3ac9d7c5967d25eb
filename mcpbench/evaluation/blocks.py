"""The stage that scores every algorithm on the disjoint blocks, at the design's size and along the learning curve."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcpbench.evaluation.evaluate import Evaluation, EvaluationRequest, by_name, evaluate
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fit_unit import Extras
from mcpbench.evaluation.session import Session

STAGE = "Fitting"
ON_TRAINING_SET = " (training set {})"


@dataclass(frozen=True)
class BlockFits:
    """The evaluations on the blocks. An algorithm that failed at the design's size has no results at any size."""

    main: Evaluation  # at the design's size; only this one has the baseline
    curve: Sequence[Evaluation]  # at the other sizes, ascending

    @property
    def too_heavy(self) -> set[str]:
        """The algorithms that crashed or ran out of time or memory, as they would on more rows."""
        return {name for name, failure in self.main.failures.items() if failure.kind == "process"}


def fit_blocks(experiment: Experiment, session: Session) -> BlockFits:
    """Fit every algorithm on every training set, at the design's size and along the curve."""
    blocks = experiment.blocks
    extras = Extras(
        confusion=bool(blocks.schema.classes),
        halves=not blocks.shares_tests and not blocks.schema.group,  # two halves would share groups
        predictions=blocks.shares_tests,
    )
    candidates = by_name(experiment.algorithms)
    requests = [EvaluationRequest(blocks, candidates | by_name([experiment.baseline]), extras, where=ON_TRAINING_SET)]
    # The longest fits start early, so that no worker is left with one at the very end.
    requests += [EvaluationRequest(size, candidates, where=ON_TRAINING_SET) for size in reversed(experiment.curve)]
    main, *curve = evaluate(experiment, session.runner(STAGE), *requests)
    return BlockFits(main, curve[::-1])
