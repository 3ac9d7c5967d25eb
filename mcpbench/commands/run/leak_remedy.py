"""Telling the user how to leave suspected columns out, or to clear them."""

import shlex
from collections.abc import Sequence

from mcpbench.commands.run.job import Job
from mcpbench.labels import join_names
from mcpbench.notices import Notice

_REPLACED = ("--exclude", "--out")


def with_remedy(notices: Sequence[Notice], job: Job) -> list[Notice]:
    """Add to each warning that suspects columns the one command that leaves out all the suspects."""
    suspects = list(dict.fromkeys(column for notice in notices for column in notice.columns))
    remedy = _remedy(suspects, job)
    return [notice._replace(message=f"{notice.message} {remedy}") if notice.columns else notice for notice in notices]


def _remedy(suspects: Sequence[str], job: Job) -> str:
    data = job.config.data
    exclude = [*data.exclude, *suspects]
    them = "it" if len(suspects) == 1 else "them"
    start = f"Name a column that is known at the time of prediction in --known (data.known). To leave {them} out"
    lists = [data.include, *(entry.include for entry in (job.config.algorithms or {}).values())]
    if any(set(suspects) & set(included or ()) for included in lists):
        return f"{start}, move {them} from every `include` to data.exclude, and write to another folder."
    if job.command is None:
        return (
            f"{start}, pass exclude={exclude!r}, or on the command line: --exclude {shlex.quote(join_names(exclude))}"
        )
    return f"{start}, run: {_command(job.command, exclude, job.out.url)}"


def _command(command: str, exclude: Sequence[str], out: str) -> str:
    """Return the command with these columns excluded. That is another experiment, so it gets another folder."""
    words = shlex.split(command)
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if before not in _REPLACED and word.partition("=")[0] not in _REPLACED
    ]
    has_out = any(word.partition("=")[0] == "--out" for word in words)
    return shlex.join(
        [*kept, *(["--out", f"{out.rstrip('/')}-2"] if has_out else []), "--exclude", join_names(exclude)]
    )
