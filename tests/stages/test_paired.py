"""A sweep's paired comparisons, and what it tells of jobs that another sweep made."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy import stats

from pipeline.config.settings import StudyConfig
from pipeline.evaluation.ranking import CRITERIA
from pipeline.sweeps.paired import Comparison
from pipeline.sweeps.report import write_study
from pipeline.sweeps.study import Outcome
from tests.naive import NAIVE
from tests.support import QUIET, TOY, read, tracked_runs

SMALL = ["game=2x3k3", "model=logistic", *TOY]


def outcomes(scores, **more):
    """From each setting's `test.optimal` by seed."""
    return [
        Outcome(
            {"model": name, "seed": str(seed)}, seed, {"test": {"optimal": x, **more}}, Path("job")
        )
        for name, by_seed in scores.items()
        for seed, x in enumerate(by_seed)
        if x is not None
    ]


def written(jobs, baseline=(), study=StudyConfig(), failed=()):
    write_study(study, jobs, Path("s/s/s"), dict(failed), "game=3x3k3", dict(baseline))
    return Path("s/s/s/summary.html").read_text()


def test_a_small_steady_lead_is_found_among_large_differences_between_seeds():
    rng = np.random.default_rng(0)
    mlp = rng.uniform(0.5, 0.9, 8)
    cnn, line = mlp + rng.normal(0.01, 0.002, 8), mlp + rng.normal(0, 0.002, 8)
    page = written(outcomes({"mlp": mlp, "cnn": [None, *cnn[1:]], "line": line}))
    found = pandas.read_csv("s/s/s/paired.csv").set_index("setting")
    expected = stats.ttest_rel(cnn[1:], mlp[1:]).confidence_interval()
    row = found.loc["model=cnn"]
    assert (row.baseline, row.metric, row.seeds) == ("model=mlp", "test.optimal", 7)
    assert [row.low, row.high] == pytest.approx(list(expected))
    assert found.low["model=line"] < 0 < found.high["model=line"] and "game=3x3k3" in page
    assert Path("s/s/s/summary.svg").read_text().count("<svg") == 1


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        ({"a": [0.5, 0.7, 0.9], "b": [0.52, 0.721, 0.919]}, "model=b"),
        ({"a": [0.5, 0.7, 0.9, 0.99], "b": [0.52, 0.721, 0.919, None]}, "model=b"),
        ({"a": [0.5, 0.7, 0.9], "b": [0.9, 0.7, 0.6]}, None),
        ({"a": [0.1, 0.7, 0.2], "b": [0.3, 0.9, 0.4]}, None),  # equal but for rounding
        ({"a": [0.9], "b": [0.5]}, None),
        ({"a": [1.0], "b": [1.0]}, None),
        ({"a": [0.9, 0.8]}, None),
        ({"a": [0.5, None], "b": [None, 0.6]}, None),
    ],
)
def test_the_headline_names_a_winner_only_beyond_chance(scores, said):
    headline = Comparison(outcomes(scores), {}).headline(["test.optimal"])
    assert f"is {said}, by test optimal" in headline if said else "model=" not in headline


def certified(**by_model):
    return [
        Outcome(
            {"model": name}, seed, {"certificate": dict(zip(CRITERIA, each, strict=True))}, Path()
        )
        for name, seeds in by_model.items()
        for seed, each in enumerate(seeds)
    ]


@pytest.mark.parametrize(("wins", "p"), [(4, 0.125), (5, 0.0625), (6, 0.03125)])
def test_a_yes_or_no_gets_an_exact_test(wins, p):
    jobs = certified(
        a=[(False, 0.5, 9)] * 6, b=[(s < wins, 0.5 * (s >= wins), 9) for s in range(6)]
    )
    (found,) = Comparison(jobs, {}).differences(["certificate.unbeatable"])
    assert (found.interval, found.p) == (None, p)
    assert ("model=b" in Comparison(jobs, {}).headline(["certificate.unbeatable"])) == (wins == 6)


def test_the_certificate_outranks_mistakes_and_a_failed_job_is_in_the_headline():
    jobs = certified(
        a=[(False, 0.5, s) for s in range(6)], b=[(True, 0.0, 90 + s % 2) for s in range(6)]
    )
    page = written(jobs, failed={"model=c": "The loss diverged."})
    headline = page.partition('class="headline">')[2].partition("</p>")[0]
    assert "is model=b, by unbeatable" in headline and "The loss diverged." in headline
    assert "-0.50 (p" in page and "-50.00" not in page  # exploitability is no percentage
    assert "<li>model=c failed: The loss diverged." in page


def test_one_seed_shows_no_spread():
    assert "±" not in written(outcomes({"a": [0.8], "b": [0.9]}))
    assert pandas.read_csv("s/s/s/paired.csv").low.isna().all()


def test_each_setting_has_the_baseline_with_its_other_keys():
    jobs = [
        Outcome({"model": model, "n": n}, 0, {"test": {"optimal": score}}, Path("job"))
        for model, n, score in [("a", "1", 0.1), ("a", "2", 0.5), ("b", "1", 0.2), ("b", "2", 0.9)]
    ]
    assert "n=2" in written(jobs, {"model": "b"}).partition("<svg")[2]  # in the legend
    rows = pandas.read_csv("s/s/s/paired.csv")[["baseline", "difference"]].values.tolist()
    assert rows == [["model=b n=1", -0.1], ["model=b n=2", -0.4]]


def test_a_seeds_folds_count_once():
    jobs = [
        Outcome({"m": m, "split.fold": str(fold)}, 0, {"test": {"optimal": fold * x}}, Path(), 3)
        for m, x in (("a", 0.1), ("b", 0.3))
        for fold in range(3)
    ]
    (found,) = Comparison(jobs, {}).differences(["test.optimal"])
    assert found.values == pytest.approx([0.2])


def test_a_baseline_that_is_not_swept_is_refused_before_any_work(ttt):
    said = ttt("run", "-m", "train.lr=0.1,0.2", "study.baseline=0.3", *SMALL, status=2).err
    assert "train.lr=0.1, train.lr=0.2" in said and not Path("data").exists()


@pytest.mark.slow
@pytest.mark.parametrize("baseline", ["=2e-1", "=train.lr=0.2", ".train.lr=0.2"])
def test_the_baseline_can_be_named(ttt, baseline):
    ttt("run", "-m", "train.lr=0.1,0.2", f"study.baseline{baseline}", "name=s", *SMALL, *QUIET)
    assert set(pandas.read_csv("reports/sweeps/s/paired.csv").baseline) == {"train.lr=0.2"}


@pytest.mark.slow
def test_a_reused_job_is_in_both_sweeps(ttt):
    def runs_of(sweep):
        return [run for run in tracked_runs()[1] if run.data.tags["sweep"] == sweep]

    ttt("run", "-m", "train.lr=0.1,0.2", "name=one", *SMALL)
    for _ in range(2):
        assert ttt("run", "-m", "train.lr=0.2,0.3", "name=two", *SMALL).reused
    (_, original), (_, copy) = runs_of("one"), runs_of("two")
    assert copy.data.metrics == original.data.metrics and copy.data.params == original.data.params
    assert len({run.info.run_name for run in tracked_runs()[1]}) == 4
    assert ttt("certify", f"runs:/{copy.info.run_id}", "--json").json["parameters"]
    page = Path(copy.data.tags["job"], "report.html")
    for sweep in ("one", "two"):
        link = f"../../sweeps/{sweep}/summary.html"
        assert page.read_text().count(link) == 1 and (page.parent / link).is_file()
    assert "the job <b>train.lr=0.2</b>" in page.read_text()

    ttt("run", "-m", "train.lr=0.2,0.3", "name=two", *SMALL, "--force")
    assert (len(runs_of("two")), len(runs_of("two-superseded"))) == (2, 2)
    ttt("run", "-m", "train.lr=0.3,0.1", "name=two", *SMALL)
    assert sorted(run.data.params["train.lr"] for run in runs_of("two")) == ["0.1", "0.3"]


def test_a_row_per_position(ttt):
    ttt("run", "model=logistic", "evaluate.per_position=true", *TOY, *QUIET)
    rows = pandas.read_csv("reports/per_position.csv")
    assert sorted(rows.board) == sorted(NAIVE.positions())
    assert rows.right.tolist() == [
        r.top_move - 1 in NAIVE.optimal(r.board) for r in rows.itertuples()
    ]
    net = read("reports/evaluation.json")["nets"]["logistic"]
    for part, group in rows.groupby("part"):
        assert (len(group), sum(~group.right)) == (net[part]["positions"], net[part]["mistakes"])
    ttt("evaluate", "model=logistic", *QUIET)
    assert not Path("reports/per_position.csv").exists()
