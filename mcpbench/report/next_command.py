"""Write the command that follows a piece of advice, so that the reader can copy it."""

import shlex
from collections.abc import Mapping

from mcpbench.redaction import HIDDEN
from mcpbench.report.sentences import literal, series

_SPLIT_OPTIONS = {"--split", "--group", "--time"}


def run_again(command: str | None, options: Mapping[str, str], *, is_new_experiment: bool = False) -> str:
    """Return the end of a sentence: "run:" and the command, with these options in place of any that they contradict.

    A new experiment cannot resume in the same folder, so it gets another. If there was no command, or a part of it is
    hidden as a secret, only the options are given. No full stop follows, since it would be copied too.
    """
    added = [word for option in options.items() for word in option]
    contradicted = {*options, *(_SPLIT_OPTIONS if _SPLIT_OPTIONS & options.keys() else ())}
    given = iter(shlex.split(command or ""))
    kept = []
    replaced = []
    for word in given:
        option, equals, value = word.partition("=")
        if option not in contradicted and not (option == "--out" and is_new_experiment):
            kept.append(word)
            continue
        value = value if equals else next(given)
        replaced.append(literal(option))
        if option == "--out":
            added += [option, f"{value.rstrip('/')}-2"]
    if command is not None and HIDDEN not in command:
        return f"run: {literal(shlex.join([*kept, *added]))}"
    instead = f"remove {series(list(dict.fromkeys(replaced)))}, and " if replaced else ""
    return f"{instead}add {literal(shlex.join(added))}"
