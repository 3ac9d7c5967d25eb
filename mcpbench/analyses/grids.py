"""How far each setting of a grid moved the score. It describes the scores, and tests nothing anew."""

from collections.abc import Collection, Mapping
from statistics import fmean

from mcpbench.config.model import Config
from mcpbench.summary import Grid, GridSetting, GridValue, Verdict

Settings = Mapping[str, Mapping[str, str]]  # each algorithm's value of each parameter that varies


def describe_grids(config: Config, verdict: Verdict, higher_is_better: bool) -> list[Grid]:
    """Describe each grid by the scores that decided."""
    families: dict[str, dict[str, dict[str, str]]] = {}
    for name, entry in (config.algorithms or {}).items():
        if entry.point:
            families.setdefault(entry.point.family, {})[name] = dict(entry.point.settings)
    described = (describe_grid(name, members, verdict, higher_is_better) for name, members in families.items())
    return list(filter(None, described))


def describe_grid(family: str, members: Settings, verdict: Verdict, higher_is_better: bool) -> Grid | None:
    """Compare each parameter's values, over the grid's algorithms that have scores. Return None if under two do."""
    means = verdict["means"]
    beaten = means.keys() - verdict["best"]
    scored = {name: settings for name, settings in members.items() if name in means}
    if len(scored) < 2:
        return None
    sign = 1 if higher_is_better else -1
    best = max(scored, key=lambda name: sign * means[name])
    settings = [_setting(parameter, scored, means, beaten, sign) for parameter in scored[best]]
    return {
        "family": family,
        "train_rows": verdict["train_rows"],
        "combinations": len(members),
        "scored": len(scored),
        "best": best,
        "settings": sorted(settings, key=lambda setting: -(setting["spread"] or 0)),
    }


def _setting(
    parameter: str, members: Settings, means: Mapping[str, float], beaten: Collection[str], sign: int
) -> GridSetting:
    by_value: dict[str, dict[tuple[str, ...], str]] = {}  # then by the other parameters' values
    for name, settings in members.items():
        others = tuple(value for other, value in settings.items() if other != parameter)
        by_value.setdefault(settings[parameter], {})[others] = name
    # Where a combination failed, its counterparts are left out too, so that every value is averaged over the same.
    shared = sorted(set.intersection(*map(set, by_value.values())))
    values: list[GridValue] = [
        {
            "value": value,
            "mean": fmean(means[names[others]] for others in shared) if shared else None,
            "best": sign * max(sign * means[name] for name in names.values()),
            "combinations": len(names),
            "beaten": sum(name in beaten for name in names.values()),
        }
        for value, names in by_value.items()
    ]
    averages = [value["mean"] for value in values if value["mean"] is not None]
    return {"parameter": parameter, "spread": max(averages) - min(averages) if averages else None, "values": values}
