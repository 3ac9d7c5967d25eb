"""Ending each warning about columns with the command that leaves them out."""

import json
from collections.abc import Sequence

from mcpbench.commands.run.job import Job
from mcpbench.labels import join_names
from mcpbench.notices import Code, Notice
from mcpbench.report.next_command import run_again
from mcpbench.report.sentences import clean, plain


def with_advice(notices: Sequence[Notice], job: Job) -> list[Notice]:
    """Add its advice to each warning that names columns. One command leaves out the columns of them all."""
    columns = list(dict.fromkeys(name for notice in notices for name in notice.columns))
    return [notice._replace(advice=_advice(notice, columns, job)) if notice.columns else notice for notice in notices]


def _advice(notice: Notice, columns: Sequence[str], job: Job) -> str:
    data = job.config.data
    them = "it" if len(notice.columns) == 1 else "them"
    start = f"To leave {them} out,"
    if notice.code == Code.POSSIBLE_LEAK:
        which = repr(notice.columns[0]) if len(notice.columns) == 1 else "one of them"
        start = f"If {which} is known at prediction time, name it in --known. {start}"
    include = [name for name in data.include or () if name not in columns]
    named_by_algorithms = {name for entry in (job.config.algorithms or {}).values() for name in entry.include or ()}
    if named_by_algorithms & set(columns) or (data.include and not include):
        return f"{start} move {them} from every `include` to data.exclude, and write to another folder."
    changes = {"include": include} if len(include) < len(data.include or ()) else {}
    changes["exclude"] = [*data.exclude, *columns]
    if job.command is None:
        return f"{start} pass {' and '.join(f'{key}={names!r}' for key, names in changes.items())}."
    options = {f"--{key}": join_names(names) for key, names in changes.items()}
    if any(clean(value) != value for value in options.values()):  # a line break or a tab cannot be shown in a command
        lists = " and ".join(f"data.{key}: {json.dumps(names)}" for key, names in changes.items())
        return f"{start} give a config with {lists}, and write to another folder."
    return f"{start} {plain(run_again(job.command, options, is_new_experiment=True))}"
