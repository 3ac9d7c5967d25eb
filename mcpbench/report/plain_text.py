"""Write the verdict, the leaderboard and the warnings as plain text, for the terminal and a result's `repr`."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from mcpbench.report.minimal_text import minimal_lines
from mcpbench.report.sentences import plain, shorten
from mcpbench.report.shown import as_shown
from mcpbench.report.verdict.compose import compose
from mcpbench.report.verdict.leaderboard import LeaderboardText, leaderboard_text
from mcpbench.report.verdict.quantities import decile_lines
from mcpbench.report.warnings import not_yet_said
from mcpbench.summary import Summary


def text_lines(summary: Summary) -> Iterator[tuple[str, bool]]:
    """Yield each line, with whether it may be wrapped. A table may not be, nor a command that is to be copied."""
    summary = as_shown(summary)
    verdict = compose(summary)
    yield from _paragraph(verdict.first_screen, spaced=False)
    if board := leaderboard_text(summary):
        yield from ((line, False) for line in ("", board.title, *_table(board)))
        yield from _paragraph(board.notes, spaced=False)
    yield from _paragraph([*verdict.notes, *decile_lines(summary), *minimal_lines(summary)])
    troubles = not_yet_said(summary, [*verdict.first_screen, *verdict.next_steps])
    yield from _paragraph([f"Warning ({label}): {text}" for label, text in troubles])
    yield from _paragraph(verdict.next_steps)


def _paragraph(lines: Sequence[str], *, spaced: bool = True) -> Iterator[tuple[str, bool]]:
    """Yield the lines, after an empty one if `spaced`. A command at the end of one gets a line of its own."""
    if lines and spaced:
        yield "", False
    for line in lines:
        prose, run, command = plain(line).partition(" run: mcpbench ")
        yield prose + " run:" * bool(run), True
        if run:
            yield f"  mcpbench {command}", False


def _table(board: LeaderboardText) -> Iterator[str]:
    rows = [board.headings, *([shorten(line.row["algorithm"], 48), *line.cells] for line in board.lines)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    text_columns = (0, len(board.figures) + 1)  # the name and the status are left-aligned; numbers, right
    for row in rows:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + pads[index] if index in text_columns else pads[index] + cell for index, cell in enumerate(row)]
        yield "  ".join(cells).rstrip()
