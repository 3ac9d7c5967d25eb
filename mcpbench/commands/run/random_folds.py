"""The stage that makes the same comparison on random folds, where a stricter split was found.

Without a budget, its trials and fits are those of a run with `split: random`, so that run repeats none of them.
"""

from collections.abc import Collection
from dataclasses import replace

from mcpbench.commands.run.conclude import conclude_run
from mcpbench.commands.run.profile import PlannedTable
from mcpbench.config.tuning import BudgetPlan
from mcpbench.errors import InputError
from mcpbench.evaluation.blocks import fit_blocks
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import fit_largest_size, run_final, scores_for_race
from mcpbench.evaluation.session import Session
from mcpbench.notices import Code, Notice
from mcpbench.tuning.stage import tune
from mcpbench.verdict.evidence import Evidence

STAGE = "Fitting on random folds"


def compare_on_random_folds(
    planned: PlannedTable, deciding: Experiment, plan: BudgetPlan, too_heavy: Collection[str], session: Session
) -> Evidence | Notice:
    """Return the evidence on random folds, or a warning that says why there is none."""
    session = session.as_one_stage(STAGE)
    try:
        experiment = planned.cut_like(deciding, session)
    except InputError as error:
        return Notice(Code.CHECK_FAILED, f"There are no scores on random folds. {error}")
    experiment = tune(experiment, session, plan).experiment  # the rows that chose the other settings are tested here
    experiment = replace(experiment, memory=deciding.memory, steps=()).limited_by(deciding.memory_limit)
    evidence = None
    if experiment.final is None:
        evidence = conclude_run(experiment, fit_blocks(experiment, session), None).evidence
    else:
        on_disjoint_sets = scores_for_race(experiment, fit_largest_size(experiment, session, too_heavy))
        final = run_final(experiment, session, too_heavy, on_disjoint_sets)
        if final and final.names:
            evidence = final.evidence
    if evidence and evidence.means:
        return evidence
    return Notice(Code.CHECK_FAILED, "There are no scores on random folds, where every algorithm failed.")
