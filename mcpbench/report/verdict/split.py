"""What a verdict holds for, and how the answer differs on random folds."""

import shlex
from collections.abc import Iterator

from mcpbench.labels import join_names
from mcpbench.report.next_command import run_again
from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import capital, clean, literal, name, names
from mcpbench.summary import OwnTestRows, SplitChoice, Summary


def holds_for(split: SplitChoice) -> str:
    """Return the rows for which a verdict under this split holds."""
    match split["kind"]:
        case "group" if isinstance(split["column"], list):
            return f"new combinations of {_columns(split)}"
        case "group":
            return f"new values of {_columns(split)}"
        case "time":
            return "later rows"
        case "copies":
            return "rows that are not copies of known ones"
        case "order":
            return "other stretches of the table"
        case "test":
            return "your test rows"
        case "random":
            return "new rows like these"


def random_folds_hold_for(split: SplitChoice) -> str:
    """Return the rows for which the scores on random folds hold, where this split was found."""
    if split["kind"] == "group":
        return f"more rows of known values of {_columns(split)}"
    return "rows that often copy known ones" if split["kind"] == "copies" else "rows between known ones"


def related_rows(split: SplitChoice) -> str:
    """Return the clause that says which rows the profile found to depend on each other."""
    if split["kind"] == "copies":
        return "many rows are copies of others"
    related = {"group": f"rows that share {_columns(split)}", "time": f"rows that are close in {_columns(split)}"}
    return f"{related.get(split['kind'], 'neighbouring rows')} are alike"


def dependence(split: SplitChoice) -> str:
    """Return the clause that says why the profile chose this split."""
    return f"{capital(related_rows(split))}, and random folds would reward a model for remembering them"


def split_flag(split: SplitChoice) -> str:
    """Return the command-line option that declares this split."""
    if (column := split["column"]) is None:
        return f"--split {split['kind']}"
    if isinstance(column, list):
        column = join_names(column)
    elif split["kind"] == "group":  # a final comma makes a list of one column
        column = join_names([column]) + "," * split.get("is_feature", False)
    return f"--{split['kind']} {shlex.quote(clean(column))}"


def _columns(split: SplitChoice) -> str:
    column = split["column"]
    return names(column) if isinstance(column, list) else name(column)


def has_groups(summary: Summary) -> bool:
    """Return whether some rows were kept together, by a column or as copies or neighbours."""
    data = summary["details"]["data"]
    split = summary["split"]
    return bool(data and data["group"]) or bool(split and split["kind"] in ("copies", "order"))


def own_test_rows(summary: Summary) -> OwnTestRows | None:
    """Return the counts of the two sides, if `data.test` gave them."""
    data = summary["details"]["data"]
    return data.get("test") if data else None


def both_answers(summary: Summary) -> Iterator[str]:
    """Yield why a stricter split was chosen, the scores on random folds, and the command that chooses those."""
    split = summary["split"]
    if not split or not split["found"]:
        return
    sentences = [f"{dependence(split)}, so the run took {literal(split_flag(split))}."]
    if on_random := summary["random_split"]:
        scale = Scale.of(summary)
        pick = summary["recommended"]
        leader = on_random["leader"]
        means = on_random["means"]
        also = f", and {name(pick)} has {scale.score(means[pick])}" if pick and pick in means and pick != leader else ""
        sentences.append(
            f"For {random_folds_hold_for(split)}, {name(leader)} leads with {scale.score(means[leader])}{also}."
        )
        if steps := summary["final"] and summary["final"].get("steps"):
            sentences.append(f"That is at only about {steps[0]['train_rows']:,} training rows.")
        if summary["verdict"]["outcome"] != "depends":  # whose next step is this
            sentences.append(f"If that is your case, {run_again(summary['details']['command'], {'--split': 'random'})}")
    yield " ".join(sentences)
