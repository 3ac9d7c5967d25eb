"""Describe how scores made elsewhere were interpreted (as folds, datasets or blocks), and so how they were tested."""

from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.sentences import count, names
from mcpbench.summary import Summary


def extent(summary: Summary) -> str | None:
    """Return a phrase that counts the folds or datasets, or None if the scores are from blocks."""
    reading = summary["details"]["reading"]
    blocks = DesignFacts.of(summary).train_blocks
    if not reading or reading["kind"] == "independent":
        return None
    return count(blocks, "dataset" if reading["kind"] == "datasets" else "fold")


def how_read(summary: Summary) -> str | None:
    """Describe the interpretation and its test. Return None for blocks, which a warning already covers."""
    reading = summary["details"]["reading"]
    if not reading or reading["kind"] == "independent":
        return None
    going_by = f", going by {names(reading['columns'])}" if reading["columns"] else ""
    if reading["kind"] == "folds":
        return (
            f"The scores were read as {reading['folds']}-fold cross-validation{going_by}. Folds share training rows, "
            "so the intervals are widened (the corrected resampled t). If no rows are shared, give --independent."
        )
    return (
        f"The scores were read as {extent(summary)}{going_by}. Each counts once, with its folds and seeds averaged, so "
        "the verdict is about datasets like these, and not about any one of them."
    )
