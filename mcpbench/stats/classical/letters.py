"""The compact letter display: two algorithms share a letter exactly when they were not found to differ."""

import string
from collections.abc import Iterable, Sequence

# One character a group, so that "share a letter" stays literal past 52 groups. Latin, then CJK, has enough for any run.
_LATIN = string.ascii_letters + "".join(filter(str.isalpha, map(chr, range(0xC0, 0x250))))


def letters(ranked: Sequence[str], different: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Cover the pairs that do not differ with groups, greedily from the best algorithm down.

    Listing every maximal group, as the insert-and-absorb method does, can take exponential time.
    """
    place = {name: i for i, name in enumerate(ranked)}
    alike = [set(range(len(ranked))) for _ in ranked]
    for a, b in different:
        alike[place[a]].discard(place[b])
        alike[place[b]].discard(place[a])
    uncovered = [set(others) for others in alike]
    groups = []
    for first in range(len(ranked)):
        while uncovered[first]:
            group = {first}
            candidates = alike[first] - {first}
            while candidates:
                member = min(candidates & uncovered[first] or candidates)
                group.add(member)
                candidates = (candidates & alike[member]) - {member}
            for member in group:
                uncovered[member] -= group
            groups.append(sorted(group))
    by_name = dict.fromkeys(ranked, "")
    for index, members in enumerate(sorted(groups)):
        for member in members:
            by_name[ranked[member]] += _LATIN[index] if index < len(_LATIN) else chr(0x4E00 + index)
    return by_name
