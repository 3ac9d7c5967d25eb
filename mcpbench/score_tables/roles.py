"""Assigning each column of a score table its role: the one that the user chose, or else the one its name implies."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcpbench.errors import InputError, suggestion
from mcpbench.portable.text import listing
from mcpbench.score_tables.column_names import DATASET, ROLES, has_fractions, name_matches
from mcpbench.score_tables.sheet import Sheet
from mcpbench.sources.csv.header import plain_name

# Column indices by role: those of ROLES, "other", "score" if one was chosen, and "dataset". A dataset's column
# is among the blocks' too, since it helps to tell one row from another.
Roles = dict[str, list[int]]


@dataclass(frozen=True)
class Choices:
    """The user's options for reading a score table. Each field is the flag of that name."""

    score: str | None = None
    algorithm: str | None = None
    block: str | Sequence[str] | None = None
    dataset: str | None = None
    independent: bool = False


def assign_roles(sheet: Sheet, choices: Choices) -> Roles:
    """Return the columns of each role. A column that the user chose replaces any that is only named like one."""
    roles: Roles = {role: [] for role in (*ROLES, "other", "score", "dataset")}
    named = [_role_by_name(sheet, i) for i in range(len(sheet.headers))]
    metrics = {cell for i, role in enumerate(named) if role == "metric" for cell in sheet.column(i)}
    chosen = _chosen(sheet, choices, metrics)
    replaced = {*(("block", "train", "test") if choices.block else ()), *(("algorithm",) if choices.algorithm else ())}
    for i, role in enumerate(named):
        is_dataset = choices.dataset is None and name_matches(DATASET, sheet.headers[i])
        if is_dataset and chosen.get(i, role) == "block":
            roles["dataset"].append(i)
        elif i in chosen:
            roles[chosen[i]].append(i)
        elif role not in replaced and (role != "index" or any(sheet.column(i))):
            roles[role].append(i)
    roles["block"] = sorted(roles["block"] + roles["dataset"])
    return roles


def block_columns(roles: Roles) -> list[int]:
    return [*roles["block"], *roles["train"], *roles["test"]]


def find_column(sheet: Sheet, name: str, flag: str) -> int:
    """Return the index of the column that a flag names, whatever its case and spacing."""
    if name in sheet.headers:
        return sheet.headers.index(name)
    matches = [i for i, header in enumerate(sheet.headers) if plain_name(header) == plain_name(name)]
    if not matches:
        raise InputError(
            f"{flag} is {name!r}, but {sheet.name} has no such column.{suggestion(name, sheet.headers)} "
            f"Its columns are {listing(sheet.headers, 20)}."
        )
    if len(matches) > 1:
        raise InputError(f"{flag} could mean {listing(sheet.headers[i] for i in matches)}. Spell it as the file does.")
    return matches[0]


def _role_by_name(sheet: Sheet, index: int) -> str:
    header = sheet.headers[index]
    role = next((role for role, pattern in ROLES.items() if name_matches(pattern, header)), "other")
    if role not in ("other", "cost") and header and has_fractions(sheet.column(index)):
        return "other"  # an algorithm named "model", or a score named "test"
    return role


def _chosen(sheet: Sheet, choices: Choices, metrics: set[str]) -> dict[int, str]:
    """Return the role of each chosen column. `--score` may instead name one of a metric column's `metrics`."""
    blocks = choices.block or []
    if isinstance(blocks, str):
        blocks = [blocks] if blocks in sheet.headers else blocks.split(",")
    score = None if choices.score in metrics else choices.score
    wanted = [("score", score), ("algorithm", choices.algorithm), ("dataset", choices.dataset)]
    chosen: dict[int, str] = {}
    for role, name in (*wanted, *(("block", name) for name in blocks)):
        if name is not None:
            index = find_column(sheet, str(name), f"--{role}")
            if chosen.setdefault(index, role) != role and (chosen[index], role) != ("dataset", "block"):
                raise InputError(f"The column {name!r} cannot be both --{chosen[index]} and --{role}.")
    return chosen
