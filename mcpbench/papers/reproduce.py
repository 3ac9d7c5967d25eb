"""The whole command: simulations on the cluster, both Adult experiments through the pipeline, and one report."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from mcpbench import seeds
from mcpbench.commands.run.execute import execute
from mcpbench.commands.run.job import Job, prepare
from mcpbench.commands.run.worker_check import checked_cluster
from mcpbench.errors import RunError
from mcpbench.execution.cluster import Scheduler, Submission
from mcpbench.execution.failure import Failure, FailureLog
from mcpbench.execution.runner import Progress, Runner
from mcpbench.execution.units import Arrays, Unit, read_arrays
from mcpbench.papers import (
    adult,
    advisors,
    attribute_selection,
    dependence,
    false_positives,
    influences,
    maxima,
    overfitting,
    oversearching,
    page,
    training_size,
)
from mcpbench.papers.evidence import CONFIDENCE, PaperSection
from mcpbench.papers.simulation import SEED, ReplicateBatch, joined, scaled
from mcpbench.run_folder.ownership import check_folder, held
from mcpbench.run_folder.publishing import publish
from mcpbench.run_folder.store import storage_errors
from mcpbench.storage.folder import Folder, json_bytes
from mcpbench.summary import Summary
from mcpbench.versions import result_versions

JENSEN_COHEN = (advisors, maxima, influences, dependence, overfitting, attribute_selection, oversearching)
SIMULATED = (*JENSEN_COHEN, false_positives)
RESULTS_FORMAT = 1

Compute = ReplicateBatch | training_size.SizeFits


def reproduce(
    folder: Folder,
    *,
    workers: int | None = None,
    scheduler: Scheduler = None,
    progress: Progress = lambda stage, done, total: None,
    scale: float = 1.0,
) -> list[str]:
    """Write report.html and results.json, and return a few lines about them. `scale` multiplies the replicates."""
    work = folder / "work"

    def job(kind: str, data: str) -> Job:
        config = adult.config(kind, data)
        config.update(design=config["design"] | {"curves": False}, final=False, feature_tests=False, seed=SEED)
        return prepare(config, {}, out=folder.address(f"adult-{kind}"), workers=workers, scheduler=scheduler)

    with storage_errors():
        check_folder(folder, "reproduce")
        job("blocked", str(adult.SHIPPED))  # refuses bad arguments before anything is written
    with storage_errors(), held(folder, "reproduce") as confirm_lock:
        # A cluster's workers see the folder, but may have the package at another path.
        work.write(adult.DATA, adult.SHIPPED.read_bytes())
        with checked_cluster(workers, scheduler, work.address(adult.DATA), FailureLog(work)) as cluster:
            arrays = _simulate(Runner(cluster, "Simulations", progress), work, planned(work, scale))
        summaries = {kind: _experiment(job(kind, work.address(adult.DATA)), progress) for kind in adult.DESIGNS}
        results = judge(arrays, summaries)
        html = page.render(results)
        confirm_lock()
        publish(folder, {"report.html": html.encode(), "results.json": json_bytes(results, indent=1)})
    return describe(results)


def planned(work: Folder, scale: float) -> dict[str, list[Compute]]:
    """Return every unit's computation, under the name of the simulation or algorithm that it is part of."""
    blocks = scaled(training_size.BLOCKS, scale)
    fits: dict[str, list[Compute]] = {name: [training_size.SizeFits(work, name, blocks)] for name in adult.NAMES}
    return fits | {module.SIMULATION.name: list(module.SIMULATION.batches(scale)) for module in SIMULATED}


def judge(arrays: Mapping[str, list[Arrays]], summaries: Mapping[str, Summary]) -> dict[str, Any]:
    """Return the content of results.json."""
    sections: dict[str, PaperSection] = {
        module.SIMULATION.name: module.section(joined(arrays[module.SIMULATION.name])) for module in SIMULATED
    }
    sections["adult"] = adult.section(summaries)
    sections["training_size"] = training_size.section({name: arrays[name][0] for name in adult.NAMES})
    paper = {module.SIMULATION.name: "Jensen and Cohen" for module in JENSEN_COHEN}
    return {
        "format": RESULTS_FORMAT,
        "seed": SEED,
        "confidence": CONFIDENCE,
        "versions": result_versions(),
        "claims": [
            asdict(claim) | {"section": name, "source": claim.source or paper.get(name, "Frydman et al.")}
            for name, section in sections.items()
            for claim in section.claims
        ],
        "figures": {name: asdict(section)["figures"] for name, section in sections.items()},
    }


def describe(results: Mapping[str, Any]) -> list[str]:
    claims = results["claims"]
    lines = []
    for source in dict.fromkeys(claim["source"] for claim in claims):
        count = Counter(claim["verdict"] for claim in claims if claim["source"] == source)
        lines.append(
            f"{source}: of {count.total()} claims, {count['holds']} held, {count['does not hold']} did not, "
            f"and {count['undecided']} could not be decided."
        )
    failed = [claim for claim in claims if claim["verdict"] == "does not hold"]
    return lines + [f"Does not hold ({claim['source']}, {claim['where']}): {claim['claim']}" for claim in failed]


def _simulate(runner: Runner, work: Folder, plan: Mapping[str, list[Compute]]) -> dict[str, list[Arrays]]:
    folder = work / "units"

    def unit_of(name: str, index: int, compute: Compute) -> Unit[None]:
        digest = seeds.digest(result_versions(), index, compute.replicates)
        return Unit(folder, f"{name}-{digest}", type(None), compute)

    units = {name: [unit_of(name, *entry) for entry in enumerate(computes)] for name, computes in plan.items()}
    for _, outcome in runner.run([Submission(unit) for part in units.values() for unit in part]):
        if isinstance(outcome, Failure):
            raise RunError(f"A simulation {outcome.cause}. Finished work is kept; run the same command to resume.")
    return {name: [read_arrays(folder, unit.name) for unit in part] for name, part in units.items()}


def _experiment(job: Job, progress: Progress) -> Summary:
    kind = job.config.design.kind
    summary = execute(job, lambda stage, done, total: progress(f"{stage} ({kind})", done, total)).summary
    for name, cause in summary["failed"].items():
        raise RunError(f"{name} failed in the {kind} experiment on Adult: {cause}")
    return summary
