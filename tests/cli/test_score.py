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
        ("--point mean --probabilities dry,wet --edges 0", "different questions"),
        ("--event sd", "--above"),
        ("--event df --above 0", "--percent"),
        ("--point mean --levels 0.5", "only to --quantiles"),
        ("--point mean --by brier", "no brier"),
        ("--point mean --lead 2days", "such as 2d"),
        ("--point mean --prior climatology", "running, sample or a file"),
    ],
)
def test_mistakes_are_named(save, options, words):
    with pytest.raises(sc.StreamcodeError, match=words):
        run(save(TABLE.assign(dry=0.5, wet=0.5)), "--outcome", "y", *options.split())


def test_a_wildcard_never_takes_the_outcome_or_a_width(save):
    path = save(TABLE.rename(columns={"y": "p"}))
    wild, spelled = (
        summaries(path, "--outcome", "p", "--ensemble", f"e={columns}") for columns in ("p*", "p10,p50,p90")
    )
    assert wild == spelled
    assert {("p10", "1"), ("p50", "1"), ("p90", "1")} < summaries(
        path, "--outcome", "p", "--point", "p*"
    ).keys()


def test_stations_must_be_told_apart_and_keep_their_spelling(save):
    path = save(pd.concat([TABLE.assign(site="1.1"), TABLE.assign(site="1.10", y=NOISE)]))
    options = [path, "--outcome", "y", "--point", "mean"]
    with pytest.raises(sc.StreamcodeError, match=r"rows 1 and 121 .* --series"):
        run(*options)
    assert summaries(*options, "--series", "site")["naive", "1"]["skipped"] == 2


def test_a_repeated_time_counts_in_the_ranking_as_in_the_totals(save):
    table = TABLE.copy()
    table.loc[9::10, ["day", "y"]] = TABLE.shift().loc[9::10, ["day", "y"]]
    options = "--outcome y --point mean --point p90 --by mae --json"
    top, board = json.loads(run(save(table), *options.split()))["ranking"][0], sc.Scoreboard("mae")
    for name in ("mean", "p90"):
        board.add(name, sc.score(sc.Forecast.point(table[name]), table.y, valid=table.day))
    assert top["shared"] == board.ranking()[0].shared == 120
    assert top["lead"] == pytest.approx(abs(table.p90 - table.y).mean() - abs(table["mean"] - table.y).mean())


def test_chances_in_percent(save):
    percent = np.where(SIGNAL > 0, 80, 10)
    path = save(TABLE.assign(a=percent / 100, b=percent, c=[f"{each}%" for each in percent]))
    plain, *others = (
        summaries(path, "--outcome", "y", "--above", "0", "--event", *given.split())
        for given in ("e=a", "e=b --percent", "e=c")
    )
    assert others == [plain, plain]


def test_the_input_is_never_the_output(save):
    path, past = save(TABLE), save(TABLE, "past.csv")
    for output in (path, past):
        with pytest.raises(sc.StreamcodeError, match="is the input"):
            run(path, "--outcome", "y", "--point", "mean", "--prior", past, "-o", output, "--force")
