import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import ndtri
from typer.testing import CliRunner

import streamcode as sc
from streamcode.cli.main import application

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
RANDOM = np.random.default_rng(0)
WEEKS = pd.date_range("2026-01-03", periods=20, freq="7D")
TRUTH = pd.DataFrame(
    [(place, week, RANDOM.integers(50, 150)) for place in ("01", "10", "US") for week in WEEKS],
    columns=["location", "target_end_date", "observed"],
)
HUB = pd.DataFrame(
    [
        (
            model,
            place,
            week,
            week - pd.Timedelta(weeks=lead),
            lead,
            y,
            level,
            round(centre + width * ndtri(level), 2),
        )
        for model, width in (("good", 5), ("poor", 20), ("<b>base", 12))
        for place, week, y in TRUTH[TRUTH.target_end_date > WEEKS[6]].itertuples(index=False)
        for lead in (1, 2)
        for centre in [y + width * RANDOM.normal()]
        if (model, place) != ("poor", "US")
        for level in LEVELS
    ],
    columns=[
        "model",
        "location",
        "target_end_date",
        "forecast_date",
        "horizon",
        "observed",
        "quantile_level",
        "predicted",
    ],
)


def by_intervals(hub):
    """Each forecast's WIS and its parts, from the definition by central intervals."""
    q = hub.pivot(index=list(hub.columns[:6]), columns="quantile_level", values="predicted")
    y, pairs = q.index.get_level_values("observed").to_numpy(), ((0.05, 0.95), (0.25, 0.75))
    parts = {
        "dispersion": sum(low * (q[high] - q[low]) for low, high in pairs),
        "overprediction": sum((q[low] - y).clip(0) for low, _ in pairs) + (q[0.5] - y).clip(0) / 2,
        "underprediction": sum((y - q[high]).clip(0) for _, high in pairs) + (y - q[0.5]).clip(0) / 2,
    }
    parts = pd.DataFrame(parts) / 2.5
    return parts.assign(wis=parts.sum(axis=1), covered_50=(q[0.25] <= y) & (y <= q[0.75]))


def means(found, *breakdown):
    return pd.DataFrame(found.summary(breakdown)).set_index([*breakdown, "forecaster"])


def run(*arguments):
    return CliRunner().invoke(application(), ["score", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    "kind", [pd.DataFrame, pl.from_pandas, pa.table, lambda hub: hub.astype({"target_end_date": str})]
)
def test_wis_and_its_parts_by_any_column_of_any_frame(kind):
    found = means(sc.score_table(kind(HUB.sample(frac=1, random_state=0))), "location")
    expected = by_intervals(HUB).groupby(["location", "model"]).mean()
    assert found.loc[expected.index, expected.columns].to_numpy() == pytest.approx(expected.to_numpy())


def test_relative_skill_is_the_geometric_mean_of_ratios_on_shared_outcomes():
    wis = by_intervals(HUB).wis.unstack("model")
    ratios = pd.DataFrame(
        {a: {b: wis[a][wis[b].notna()].sum() / wis[b][wis[a].notna()].sum() for b in wis} for a in wis}
    )
    skill = np.exp(np.log(ratios).mean())
    for baseline, scale in ((None, 1), ("<b>base", skill["<b>base"])):
        found = means(sc.score_table(HUB, baseline=baseline))
        assert found.relative_skill[skill.index].to_numpy() == pytest.approx(skill / scale)


def test_the_log_scale_says_what_it_clips():
    hub = HUB.assign(predicted=HUB.predicted - 60)
    logs = hub.assign(predicted=np.log1p(hub.predicted.clip(0)), observed=np.log1p(hub.observed))
    found = sc.score_table(hub, log=True)
    assert means(found).wis["good"] == pytest.approx(by_intervals(logs).wis["good"].mean())
    assert f"{(hub.predicted < 0).sum()} forecast values below 0" in found.notes[0]


def test_samples_are_an_ensemble():
    hub = HUB.query("model == 'good'").rename(columns={"quantile_level": "sample_id"})
    members = sc.Forecast.from_ensemble(hub.predicted.to_numpy().reshape(-1, 5))
    assert means(sc.score_table(hub)).crps["good"] == pytest.approx(members.crps(hub.observed[::5]).mean())


def test_leads_in_weeks_and_outcomes_apart_or_in_nameless_rows():
    whole = means(sc.score_table(pd.concat([TRUTH, HUB])), "horizon")
    apart = sc.score_table(HUB.drop(columns=["observed", "forecast_date"]), TRUTH, lead_unit="w")
    for name in ("information", "mase", "wis"):
        assert means(apart, "horizon")[name]["2w", "good"] == pytest.approx(whole[name]["2", "good"])
    assert not np.isnan(apart.columns()["information"]).all()


def test_forecasts_issued_at_once_are_scaled_by_their_history():
    history = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 12), "ds": np.tile(np.arange(12), 2)})
    history["y"] = history.ds * np.repeat([1, 10], 12)
    future = history[history.ds >= 9]
    table = future[["unique_id", "ds"]].assign(**{"mean": 8.0, "q0.1": 7, "q0.5": 8, "q0.9": 9})
    found = means(sc.score_table(table, history), "horizon")
    assert found.mase.xs("naive", level=1).tolist() == [1, 2, 3]
    assert means(sc.score_table(table.merge(history))).wis["forecast"] == pytest.approx(
        found.wis[:, "forecast"].mean()
    )
    assert found.mase["1", "forecast"] == pytest.approx((1 + 82 / 10) / 2)


def test_a_hubverse_folder_is_scored_with_no_options(tmp_path):
    names = {"quantile_level": "output_type_id", "predicted": "value", "forecast_date": "reference_date"}
    hub = HUB.rename(columns=names).assign(output_type="quantile", target="flu", horizon=HUB.horizon - 1)
    hub = hub.assign(
        reference_date=hub.reference_date + pd.Timedelta(weeks=1), model=hub.model.str.removeprefix("<b>")
    )
    for (model, day), rows in hub.drop(columns="observed").groupby(["model", "reference_date"]):
        (folder := tmp_path / "model-output" / model).mkdir(parents=True, exist_ok=True)
        rows, path = rows.drop(columns="model"), folder / f"{day.date()}-{model}"
        if model == "good":
            rows.to_parquet(path.with_suffix(".parquet"), index=False)
        else:
            other = rows[:1].assign(output_type="pmf", output_type_id="increase")
            pd.concat([rows, other]).to_csv(path.with_suffix(".csv"), index=False)
    (tmp_path / "target-data").mkdir()
    truth = TRUTH.rename(columns={"observed": "observation", "target_end_date": "date"})
    versions = [truth.assign(as_of="2026-06-01", observation=0), truth.assign(as_of="2026-07-01")]
    pd.concat(versions).to_csv(tmp_path / "target-data/time-series.csv", index=False)
    found = json.loads(run(tmp_path / "model-output", "--json", "--breakdown", "location,horizon"))
    expected = by_intervals(HUB).wis.groupby("model").mean()
    assert [each["wis"] for each in found["overall"][:3]] == pytest.approx(
        expected[["good", "<b>base", "poor"]].tolist()
    )
    assert {(each["location"], each["horizon"]) for each in found["breakdown"]} >= {("01", "0"), ("US", "1")}
    assert len(found["notes"]) == 2


def test_the_plot_has_three_panels_and_keeps_names_as_text(tmp_path):
    HUB.to_csv(tmp_path / "hub.csv", index=False)
    assert "Ranking by wis" in run(
        tmp_path / "hub.csv", "--plot", tmp_path / "a.html", "--baseline", "<b>base"
    )
    page = (tmp_path / "a.html").read_text().replace("\\u0026", "&")
    assert all(
        title in page for title in ("Skill by horizon", "Calibration", "Running lead over &lt;b&gt;base")
    )


def changed(row, **values):
    hub = HUB.copy()
    hub.loc[row, list(values)] = list(values.values())
    return hub


def test_only_times_that_were_worked_out_may_disagree_between_leads():
    table = {"day": [1, 2, 1], "lead": [1, 1, 2], "due": [2, 3, 3], "y": [5, 6, 7], "guess": [5, 5, 5]}
    options = {"outcome": "y", "point": "guess", "lead": "lead"}
    assert "rows 2 and 3 give two" in sc.score_table(table, issued="day", **options).notes[0]
    with pytest.raises(sc.DataError, match="rows 2 and 3 give two"):
        sc.score_table(table, valid="due", **options)


def test_a_misspelt_label_is_noticed():
    assert "2 forecasts of good have fewer quantiles" in sc.score_table(changed(7, location="1")).notes[-1]


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (changed(7, predicted=-9), {}, "row 8: the quantiles cross"),
        (changed(7, observed=-9), {}, "rows 6 and 8 give two outcomes"),
        (changed(slice(5, 9), observed=-9), {}, "rows 1 and 6 give two outcomes"),
        (changed(7, quantile_level=50), {}, "row 8: .* between 0 and 1"),
        (changed(7, quantile_level=0.25), {}, "rows 7 and 8 have the same quantile_level"),
        (HUB, {"baseline": "nobody"}, "none of the forecasters"),
        (HUB, {"by": "luck"}, "hit_rate, .* mae, rmse, mase"),
        (HUB, {"seires": "location"}, "no option 'seires'"),
        (HUB, {"outcomes": TRUTH.drop(columns="location")}, "differ by 'location'"),
        (HUB, {"outcomes": TRUTH.assign(location="x" + TRUTH.location)}, "no outcome has the series"),
        (HUB, {"outcomes": pd.concat([TRUTH, TRUTH.assign(observed=0)])}, "of the outcomes give two"),
    ],
)
def test_mistakes_are_named(table, options, words):
    with pytest.raises(sc.StreamcodeError, match=words):
        sc.score_table(table, **options).ranking()


def test_a_hub_says_whom_and_what_it_leaves_out_and_which_file_is_wrong(tmp_path):
    names = {"quantile_level": "output_type_id", "predicted": "value", "forecast_date": "reference_date"}
    hub = HUB.rename(columns=names).assign(output_type="quantile", target="flu")
    hub.loc[hub.model == "poor", "output_type"] = "sample"
    peak = hub[:5].assign(target="peak", horizon=np.nan, target_end_date=pd.NaT, observed=np.nan)
    for model, rows in pd.concat([peak, hub]).groupby("model"):
        (tmp_path / model).mkdir()
        rows.drop(columns="model").to_csv(tmp_path / model / "round.csv", index=False)
    found = json.loads(run(tmp_path, "--json"))
    assert found["overall"][0]["wis"] == pytest.approx(by_intervals(HUB).wis["good"].mean())
    assert found["notes"][1:] == [
        "These have no quantile rows, and so no rank: poor.",
        "5 rows have no target_end_date or horizon, and are not scored.",
    ]
    rows = pd.read_csv(path := tmp_path / "good/round.csv", dtype=str)
    rows.loc[7, "value"] = "0"
    rows.to_csv(path, index=False)
    with pytest.raises(sc.DataError, match=r"row 8 of \S+good/round.csv: the quantiles cross"):
        run(tmp_path)
