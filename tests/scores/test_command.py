import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import streamcode as sc
from streamcode.cli.main import application

SIGNAL, NOISE = np.random.default_rng(9).normal(size=(2, 120))
TABLE = pd.DataFrame(
    {
        "day": pd.date_range("2026-01-01", periods=120),
        "y": 2 * SIGNAL + NOISE,
        "mean": 2 * SIGNAL,
        "sd": 1.0,
        "df": 5,
    }
    | {f"p{level}": 2 * SIGNAL + z for level, z in ((10, -1.28), (50, 0), (90, 1.28))}
)


def run(*arguments):
    return CliRunner().invoke(application(), ["score", *map(str, arguments)], catch_exceptions=False).stdout


def summaries(*arguments):
    return {
        (each["forecaster"], each["horizon"]): each
        for each in json.loads(run(*arguments, "--json"))["scores"]
    }


@pytest.fixture
def save(tmp_path):
    def write(table, name="table.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


def test_tampere(corpus):
    options = "--outcome obs --probabilities p24_* --edges 0.2,4.4 --above 0.2"
    found = summaries(corpus / "forecasts/tampere_pop.csv", *options.split())["p24", "1"]
    assert (found["count"], found["contradicted"]) == (346, 3)
    assert (found["brier"], found["brier_skill"]) == pytest.approx((0.144480, 0.194198), abs=1e-6)
    assert found["information"] > 0


def test_innsbruck(corpus):
    options = "--outcome rain --ensemble rainfc.* --lead 8d"
    found = summaries(corpus / "forecasts/innsbruck_ensemble.csv", *options.split())
    ensemble = found["rainfc", "8d"]
    assert ensemble["crps"] == pytest.approx(6.977277, abs=1e-6)
    assert (ensemble["fair_crps"], ensemble["mae"]) == pytest.approx((6.54, 9.28), abs=0.005)
    assert (ensemble["count"], ensemble["contradicted"]) == (4971, 0)
    assert found["naive", "8d"]["mae"] > 9  # the row before would cheat its way to 4.0


def test_monsoon(corpus):
    options = "--outcome observation --ensemble ensemble.* --issued effective_time --lead lead_time"
    found = summaries(corpus / "forecasts/monsoon_ensemble.csv", *options.split())
    assert [found["ensemble", lead]["count"] for lead in ("1", "3", "5", "10")] == [517] * 4
    assert found["naive", "1"]["mae"] < found["naive", "3"]["mae"] < found["naive", "10"]["mae"]


def test_each_form_scores_as_in_the_library_whatever_the_order_of_rows(save):
    options = (
        "--outcome y --lead 2d --point a=mean --point b=mean,sd --normal c=mean,sd --student-t d=mean,sd,df"
    )
    found = summaries(save(TABLE[::-1]), *options.split(), "--quantiles", "e=p*", "--ensemble", "f=p10,p90")
    mean, quantiles = TABLE["mean"], TABLE[["p10", "p50", "p90"]].to_numpy()
    forecasts = [
        *(sc.Forecast.point(mean), sc.Forecast.point(mean, 1), sc.Forecast.normal(mean, 1)),
        *(sc.Forecast.student_t(mean, 1, 5), sc.Forecast.from_quantiles(quantiles, [0.1, 0.5, 0.9])),
        sc.Forecast.from_ensemble(quantiles[:, ::2]),
    ]
    for name, forecast in zip("abcdef", forecasts, strict=True):
        expected = sc.score(forecast, TABLE.y, horizon=2).summary()
        for score in ("information", "crps", "pinball"):
            assert found[name, "2d"][score] == pytest.approx(expected[score])


def test_numbered_categories_keep_their_order_wherever_they_stand(save):
    table = pd.DataFrame({"y": [0, 0, 1], "c10": 0.1, "c2": 0.9})
    assert summaries(save(table), "--outcome", "y", "--probabilities", "c*")["c", "1"]["hit_rate"] == 2 / 3


def test_a_long_table_is_split_by_forecaster_series_and_horizon(save):
    parts = [
        TABLE.assign(who=who, site=site, made=TABLE.day - pd.Timedelta(hours=hours), sd=sd)
        for who, sd in (("[bold]sharp", 1), ("vague", 3))
        for site in "xy"
        for hours in (6, 48)
    ]
    options = "--outcome y --normal mean,sd --forecaster who --series site --issued made --valid day"
    path = save(pd.concat(parts))
    ranking = json.loads(run(path, *options.split(), "--json"))["ranking"]
    tops = [
        (each["horizon"], each["forecaster"], each["significant"]) for each in ranking if each["rank"] == 1
    ]
    assert tops == [("6h", "[bold]sharp", True), ("2d", "[bold]sharp", True)]
    assert max(each["count"] for each in ranking) == 240
    assert "[bold]sharp" in run(path, *options.split())


def test_words_as_forecasts_and_as_outcomes(save):
    wet = TABLE.y > 0
    table = pd.DataFrame(
        {"mm": 3 * wet, "wet": np.where(wet, "yes", "no"), "chance": np.where(SIGNAL > 0, 0.85, 0.15)}
    )
    path = save(table.assign(said=np.where(SIGNAL > 0, "Light rain", "no rain")))
    words = summaries(path, "--outcome", "mm", "--statements", "said", "--vocabulary", "rainfall")[
        "said", "1"
    ]
    event = summaries(path, "--outcome", "wet", "--event", "chance", "--categories", "no,yes")["chance", "1"]
    assert words["hit_rate"] == event["hit_rate"] == pytest.approx(np.mean((SIGNAL > 0) == wet))


def test_a_prior_from_a_file_and_rows_to_a_file(save, tmp_path):
    arguments = [save(TABLE), "--outcome", "y", "--normal", "mean,sd", "-o", tmp_path / "rows.csv"]
    run(*arguments, "--prior", save(pd.DataFrame({"y": 5 * NOISE}), "past.csv"))
    rows = pd.read_csv(tmp_path / "rows.csv").query("forecaster == 'mean'")
    expected = sc.Forecast.normal(TABLE["mean"], 1).information(TABLE.y, prior=5 * NOISE)
    assert rows.information.to_numpy() == pytest.approx(expected)
    with pytest.raises(sc.StreamcodeError, match="--force"):
        run(*arguments)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "name the forecast's columns"),
        ("--normal mean", "takes 2 columns"),
        ("--point maen", "did you mean 'mean'"),
        ("--normal mean,y", r"--normal mean,y: row \d+ .*negative"),
        ("--quantiles mean,sd", "--levels"),
        ("--quantiles p* --levels 0.9,0.5,0.1", "row 1 .*cross"),
        ("--point mean --lead df", "--lead-unit"),
        ("--point mean --issued day", "needs --valid or --lead"),
        ("--point mean --point mean", "two forecasts"),
        ("--point mean --event sd", "different questions"),
    ],
)
def test_mistakes_are_named(save, options, words):
    with pytest.raises(sc.StreamcodeError, match=words):
        run(save(TABLE), "--outcome", "y", *options.split())
