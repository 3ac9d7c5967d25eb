import copy
import json
import re

import matplotlib
import pytest
from markdown_it import MarkdownIt

from mcpbench.report import render
from mcpbench.stats.rules import Rules
from mcpbench.verdict.decide import decide
from mcpbench.verdict.evidence import pairwise_evidence
from mcpbench.verdict.summaries import new_summary
from tests.report.cases import Page, add_features, analysis, everything, run, score_table, scores
from tests.report.cases import verdict_lines as verdict

NAMES = ["linear", "linear_few", "tree", "tree_few"]
FEATURES = [f"column{index}" for index in range(8)]
AWKWARD = ["<i>a&amp;</i>", "$x^$ | `y`", "_hidden_", "模型\"'*[a](b)", "1. www.a.b\\|", "long" * 80]


@pytest.fixture(scope="module")
def full():
    summary, tables = everything(NAMES, FEATURES)
    return summary, tables, render(summary, tables)


def test_the_page_opens_with_the_verdict_and_ends_with_the_tables(full):
    summary, _, (html, _) = full
    sections = Page(html).sections
    order = ["verdict", "leaderboard", "warnings", "notes", "features", "classical", "means", "statistics", "repeat"]
    assert [name for name in sections if name in order] == order
    assert all(line in sections["verdict"] + sections["notes"] for line in verdict(summary))
    folded = html[html.index('<section id="classical">') : html.index('<section id="repeat">')]
    assert folded.split("\n")[1].startswith('<details class="fold">') and folded.endswith("</details>\n</section>\n\n")
    assert list(Page(folded).sections) == ["classical", "means", "pairs", "blocks", "bias", "statistics"]


@pytest.mark.parametrize(
    ("section", "phrase"),
    [
        ("verdict", "Id-like column"),
        ("leaderboard", "Leaderboard at 2,000 training rows"),
        ("leaderboard", "linear_few 11.00%"),
        ("leaderboard", "linear 14.00% 3.00 2.16 to 3.84 worse champion"),
        ("leaderboard", "linear2 failed"),
        ("means", "at 1,000 training rows a smaller size, which does not decide"),
        ("means", "linear_few 17.50%"),
        ("leaderboard", "Baseline 30.00%"),
        ("pairs", "at this one an adjusted p must be below 0.025, not 0.05"),
        ("size", "10,000 untested"),
        ("size", "tree_few has no score at 10,000 rows: timed out."),
        ("size", "Median time to fit and predict"),
        ("blocks", "At 15.00% error, one test block of 1,000 rows has a sampling error of about ±2.21 points at 95%"),
        ("metrics", "linear 15.00% 0.8500"),
        ("bias", "linear 15.00% 13.00% 2.00%"),
        ("features", "keeps redundant copies, and misses features that matter only in combination"),
        ("features", "Autocorrelation"),
        ("features", "one row from each group"),
        ("features", "Null hypothesis: The feature is independent of the target."),
        ("features", "99 permutations on 20,000 training rows"),
        ("features", "column0 0.302 0.01 floor"),
        ("selection", "linear_few linear −2.50"),
        ("selection", "column1 75% 75%"),
        ("selection", "algorithm × selection"),
        ("history", "The recommendation changed from linear to linear_few."),
        ("warnings", "linear2: ValueError: column0."),
        ("design", "no group is in two blocks"),
        ("design", "one cutoff in column1 (2024-10-01)"),
        ("design", "at most 1,000,000 training rows"),
        ("design", "Ten blocks reach 80% power."),
        ("statistics", "is not the test of the algorithms"),
        ("statistics", "supported by simulation only"),
        ("repeat", "mcpbench run customers"),
    ],
)
def test_each_part_is_reported(full, section, phrase):
    assert phrase in Page(full[2][0]).sections[section]


def test_links_lead_somewhere_and_ids_are_unique(full):
    attributes = [attributes for _, attributes in Page(full[2][0]).tags]
    ids = [each["id"] for each in attributes if "id" in each]
    assert len(ids) == len(set(ids))
    assert {each["href"] for each in attributes if "href" in each} <= {"data:,", *(f"#{id}" for id in ids)}


def test_output_depends_on_the_results_alone(full):
    summary, tables, first = full
    before = copy.deepcopy(summary)
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in tables.items()}
    with matplotlib.rc_context({"lines.linewidth": 9, "text.usetex": True, "axes.grid": False}):
        assert render(json.loads(json.dumps(summary)), shuffled) == first
        assert matplotlib.rcParams["lines.linewidth"] == 9
    assert summary == before


@pytest.mark.parametrize(("higher", "order"), [(False, ["zz", "mm", "aa"]), (True, ["aa", "mm", "zz"])])
def test_text_table_and_bars_agree_on_the_direction(higher, order):
    html, markdown = render(analysis({"aa": 0.9, "mm": 0.8, "zz": 0.7}, metric="score", higher=higher), {})
    sections = Page(html).sections
    assert f"Choose {order[0]}:" in sections["verdict"]
    assert re.findall(r"(\w\w) 0\.\d000", sections["leaderboard"]) == order
    assert re.findall(r"^\| `(\w\w)`", markdown, re.MULTILINE) == order
    assert f"{order[0]} {order[2]} +0.2000" in sections["pairs"]
    pairs = html[html.index('id="pairs"') :]
    zero = float(re.search(r"--zero:([\d.]+)%", pairs)[1])
    assert [float(low) > zero for low in re.findall(r"--l:([\d.]+)%", pairs)] == [True] * 3


def test_users_text_stays_text():
    html, markdown = render(*everything(AWKWARD, AWKWARD, title="</title><script>"))
    page = Page(html)
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    assert all("style" in attributes for tag, attributes in page.tags if tag == "i")
    in_svg = [text for tag, text in page.runs if tag == "text"]
    for name in AWKWARD[:-1]:
        assert name in page.sections["leaderboard"] and name in page.sections["features"]
        assert name in in_svg
    assert AWKWARD[-1] not in page.sections["leaderboard"]
    assert ("span", {"title": AWKWARD[-1]}) in page.tags

    note = Page(MarkdownIt("commonmark").enable("table").render(markdown))
    assert not {"script", "i", "a", "ol"} & {tag for tag, _ in note.tags}
    assert set(AWKWARD) <= {text for tag, text in note.runs if tag == "code"}
    assert any(f"{AWKWARD[1]} is nearly unique" in text for _, text in note.runs)


def test_p_values_are_bounded_and_not_clipped():
    text = Page(render(analysis({"a": 0.1, "b": 0.1, "c": 90.0}), {})[0]).sections["pairs"]
    assert text.count("< 0.0001 better") == 2
    assert " 1 undecided" in text


def test_where_tukey_disagrees():
    summary = analysis({"a": 0.1, "b": 0.102, "wild": 0.2}, noise={"a": 0.001, "b": 0.001, "wild": 0.05})
    assert "Only the pairwise intervals separate a from b" in Page(render(summary, {})[0]).sections["statistics"]


def test_an_inferred_task_is_stated():
    summary = run({"a": 12.5, "b": 14.0}, metric="rmse", baseline=40)
    summary["details"]["data"] |= {"task": "regression", "task_inferred": True}
    text = Page(render(summary, {})[0]).text
    assert "The task, regression, was inferred from churned." in text
    assert "majority" not in text and "sampling error" not in text


@pytest.mark.parametrize("shape", [(2,), (20,), (2, 2)])
@pytest.mark.parametrize("means", [{"a": 0.0, "b": 0.0}, {"a": 0.1, "b": 0.2}, {"a": 0.1}, {"a": 1.0, "b": 1e200}])
def test_degenerate_scores_show_no_nan(means, shape):
    summary = run(means, noise=0, shape=shape, comparison="tukey")
    tables = {"scores": score_table(scores(means, shape, noise=0))} if shape == (20,) else {}
    html, markdown = render(summary, tables)
    assert verdict(summary)[0] in Page(html).text
    assert not re.search(r"\b(nan|None|inf)\b", Page(html).text + markdown)


def test_a_diverged_model_does_not_squeeze_the_others_together():
    html, _ = render(run({"a": 0.72, "b": 0.6, "wild": -4e9}, metric="r2", higher=True, baseline=0.0), {})
    assert "wild −4e+09 4e+09 off the scale →" in Page(html).sections["leaderboard"]
    assert "wild −4e+09 ← off the scale" in Page(html).sections["means"]
    dots = [float(dot) for dot in re.findall(r"--m:([\d.]+)%", html)]
    assert dots[1] - dots[0] > 50 and dots[2] - dots[3] > 50


def test_a_run_in_which_everything_failed():
    verdict = decide(pairwise_evidence("blocks", None, 0, {}, {}), Rules(False))
    summary = new_summary("error", {"kind": "blocked", "blocks": 20}, Rules(False), verdict)
    summary["failed"] = {"a": "crashed", "b": "timed out"}
    html, markdown = render(summary, {})
    assert "No algorithm finished" in Page(html).sections["verdict"]
    assert "`b` failed and is left out of the comparison: timed out." in markdown


def test_an_algorithm_without_a_feature_test_is_not_shown_as_finding_nothing():
    summary = run({"a": 0.1, "b": 0.2})
    table = add_features(summary, FEATURES, kept=["b"])[["algorithm", "feature", "kept_fraction"]]
    summary["details"]["feature_tests"] = {}
    sections = Page(render(summary, {"features": table})[0]).sections
    assert "features" not in sections
    assert "column1 75%" in sections["selection"]


def test_the_reliance_test_has_its_own_caveat():
    summary = run({"a": 0.1, "b": 0.2})
    text = Page(render(summary, {"features": add_features(summary, FEATURES, "reliance")})[0]).sections["features"]
    assert "what one fitted model uses" in text and "association" not in text


def test_a_pick_that_is_neither_the_leader_nor_proven_is_tagged_as_such():
    summary = run({"a": 0.15, "b": 0.151}, margin=0.01, seconds={"a": 9, "b": 1}, failed={"c": "crashed"})
    board = Page(render(summary, {})[0]).sections["leaderboard"]
    assert summary["recommended"] == "b"
    assert "equivalent best choice, unproven" in board and "recommended" not in board
