"""Write the verdict and the leaderboard as plain text, for the terminal and a result's `repr`."""

from collections.abc import Iterator

from rich.cells import cell_len

from mcpbench.report.minimal_text import minimal_lines
from mcpbench.report.profit import as_shown
from mcpbench.report.sentences import plain, shorten
from mcpbench.report.verdict.compose import verdict_lines
from mcpbench.report.verdict.leaderboard import LeaderboardText, leaderboard_text
from mcpbench.report.verdict.quantities import decile_lines
from mcpbench.summary import Summary


def first_screen_lines(summary: Summary) -> Iterator[tuple[str, bool]]:
    """Yield each line of the verdict and the leaderboard, with whether it is prose and so may be wrapped."""
    summary = as_shown(summary)
    yield from ((line, True) for line in verdict_lines(summary))
    if board := leaderboard_text(summary):
        yield from ((line, False) for line in ("", board.title, *_table(board)))
        yield from ((plain(note), True) for note in board.notes)
    for line in (*decile_lines(summary), *minimal_lines(summary)):
        yield from (("", False), (plain(line), True))


def _table(board: LeaderboardText) -> Iterator[str]:
    rows = [board.headings, *([shorten(line.row["algorithm"], 48), *line.cells] for line in board.lines)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    text_columns = (0, len(board.figures) + 1)  # the name and the status are left-aligned; numbers, right
    for row in rows:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + pads[index] if index in text_columns else pads[index] + cell for index, cell in enumerate(row)]
        yield "  ".join(cells).rstrip()
