"""Keywords mean what the same keys mean in a config file, however they are spelt and ordered."""

import itertools
import random

import pytest

import mcpbench
from mcpbench import InputError
from mcpbench.config.load import override, parse
from tests.config.keys import ALL_KEYS, EXAMPLES, nested
from tests.support.tables import table

FILE = {"data.path": "table.parquet", "data.target": "y"}
KEYS = [key for key in ALL_KEYS if not key.startswith("algorithms.")]  # `algorithms` is replaced whole


def bare_name(key):
    """The keyword that stands for this key alone, if there is one."""
    section, _, name = key.rpartition(".")
    return name if section in ("data", "design", "final", "gate") and key != "final.train_rows" else None


def outcome(settings, keywords):
    try:
        return parse(override(settings, keywords))
    except InputError:
        return "refused"


def test_every_key_has_an_example():
    assert set(EXAMPLES) == set(ALL_KEYS)


@pytest.mark.parametrize("key", KEYS)
def test_keys_mean_the_same_in_the_file_bare_or_in_their_sections_and_in_any_order(key):
    rng, accepted = random.Random(key), 0
    for _ in range(40):
        wanted = {}
        for chosen in [*rng.sample(KEYS, rng.randrange(5)), key]:
            wanted |= {name: value for name, value in EXAMPLES[chosen].needs if name in KEYS and value is not None}
            wanted[chosen] = EXAMPLES[chosen].value
        in_file, in_sections, bare = dict(FILE), {}, {}
        for name, value in wanted.items():
            place = rng.choice([in_file, in_sections, bare if bare_name(name) else in_sections])
            place[bare_name(name) if place is bare else name] = value
        keywords = nested(in_sections) | bare
        for switch in ("final", "feature_tests"):
            if any(name.startswith(f"{switch}.") for name in wanted) and rng.random() < 0.5:
                keywords.setdefault(switch, True)
        shuffled = dict(rng.sample(list(keywords.items()), len(keywords)))
        expected = outcome(nested(FILE | wanted), {})
        assert outcome(nested(in_file), shuffled) == expected, (in_file, shuffled)
        accepted += expected != "refused"
    assert accepted >= 10


@pytest.mark.parametrize("key", list(filter(bare_name, KEYS)))
def test_a_key_given_twice_must_have_one_value(key):
    value = EXAMPLES[key].value
    for order in itertools.permutations([(bare_name(key), "another"), *nested({key: value}).items()]):
        with pytest.raises(InputError, match=f"{key} is given twice"):
            override(nested(FILE), dict(order))
    same = {bare_name(key): value} | nested({key: value})
    assert override(nested(FILE), same) == nested(FILE | {key: value})


def test_switching_the_final_on_keeps_its_keys_and_switching_it_off_contradicts_them():
    settings = nested(FILE | {"data.time": "day"})
    for order in itertools.permutations({"gap": "60 days", "periods": 4, "final": True}.items()):
        final = parse(override(settings, dict(order))).final
        assert (final.gap, final.periods) == ("60 days", 4)
    for order in itertools.permutations({"gap": "60 days", "final": False}.items()):
        with pytest.raises(InputError, match=r"final\.gap would have no effect with final=False"):
            override(settings, dict(order))


def test_a_keyword_overrules_the_file_and_leaves_it_unchanged():
    settings = nested(FILE | {"final.folds": 3, "seed": 1})
    config = parse(override(settings, {"final": False, "seed": 2, "target": "z"}))
    assert (config.final, config.seed, config.data.target) == (None, 2, "z")
    assert settings == nested(FILE | {"final.folds": 3, "seed": 1})
    assert parse(override(nested(FILE | {"final": False}), {"folds": 4})).final.folds == 4


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"path": "other.parquet"}, "table is given twice"),
        ({"permutations": 99}, "belongs under `feature_tests`"),
        ({"csv": {"decimal": ","}}, r"data\.csv\.decimal has no effect"),
        ({"time": "weak", "categorical": ["weak"]}, "no effect on 'weak', which is the time"),
        ({"group": "colour", "ordinal": {"colour": ["red", "green", "blue"]}}, "which is the group"),
        ({"target": "weak", "task": "regression", "categorical": ["weak"]}, "target of a regression"),
        ({"target": "weak", "labels": "merge"}, "is about classes"),
        ({"target": "weak", "positive": 1}, "task is regression"),
        ({"target": "weak", "costs": {1: {0: 2}}}, "task is regression"),
        ({"time": "weak", "segments": ["colour"], "final": False}, "set `final: true`"),
        ({"champion": "linear", "gate": {"champion": "forest"}}, r"gate\.champion is given twice"),
    ],
)
def test_a_setting_that_could_have_no_effect_is_refused(run, keywords, message):
    with pytest.raises(InputError, match=message):
        run(table(), **{"target": "y"} | keywords)


def test_compare_refuses_two_champions():
    frame = table().assign(a="yes", b="no")
    with pytest.raises(InputError, match="given twice"):
        mcpbench.compare(frame, target="y", predictions=["a", "b"], champion="a", gate={"champion": "b"})


def test_segments_are_refused_if_the_table_turns_out_to_have_no_final(run):
    two_days = table().assign(day=lambda rows: rows.index // 1500)
    with pytest.raises(InputError, match=r"data\.segments (are compared on|need a) full-size"):
        run(two_days, target="y", time="day", segments=["colour"])
