"""The text of `mcpbench history`."""

from mcpbench.errors import InputError
from mcpbench.report.history import changes
from mcpbench.report.numbers import Scale, chance
from mcpbench.report.profit import entry_as_shown
from mcpbench.run_folder.history import runs_in
from mcpbench.run_folder.record import Outline, same_question
from mcpbench.storage.folder import Folder


def describe_history(parent: Folder) -> list[str]:
    """Return the lines for each group of comparable runs in the folder: every run's scores, then what changed."""
    groups: list[list[Outline]] = []
    for run in runs_in(parent):
        group = next((runs for runs in groups if same_question(runs[-1], run)), None)
        if group is None:
            groups.append([run])
        else:
            group.append(run)
    if not groups:
        raise InputError(f"{parent.url} holds no finished runs. Give the folder that the run folders are in.")
    lines = []
    for runs in groups:
        entries = [entry_as_shown(run["entry"]) for run in runs]
        inputs = entries[-1].get("inputs")
        subject = f"{runs[-1]['target']!r} in {inputs['path']}" if inputs else "Scores made elsewhere"
        lines.append(f"{subject}, by {entries[-1]['metric']}:")
        for run, entry in zip(runs, entries, strict=True):
            scale = Scale.fitted(entry["metric"], list(entry["means"].values()), ours=bool(inputs))
            cuts = {one: f" (threshold {chance(at, 3)})" for one, at in entry.get("thresholds", {}).items()}
            means = ", ".join(f"{one} {scale.score(mean)}{cuts.get(one, '')}" for one, mean in entry["means"].items())
            when = run["started"][:16].replace("T", " ")
            lines += [f"  {when} UTC  {entry['run']}  best: {', '.join(entry['best']) or 'none'}", f"      {means}"]
        lines += [*(f"  {line}" for line in changes(entries)), ""]
    return lines[:-1]
