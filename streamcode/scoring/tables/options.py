"""What a table's columns mean: the user's word, and beyond it the conventions of well-known layouts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.scoring.tables.frames import SEPARATOR, Table, View, labels, number_rows

FORMS = ("point", "normal", "student_t", "quantiles", "ensemble", "event", "probabilities", "statements")
Names = str | Sequence[str] | None

# The names that hubs give each role, the likeliest first.
_ROLES = {
    "outcome": ("observed", "oracle_value", "observation"),
    "forecaster": ("model_id", "model"),
    "valid": ("target_end_date", "target_date", "date"),
    "issued": ("reference_date", "origin_date", "forecast_date"),
    "lead": ("horizon",),
}
_OUTPUT_TYPES: dict[str, dict[str, Any]] = {
    "quantile": {"quantiles": "value", "levels": "output_type_id"},
    "sample": {"ensemble": "value", "sample_id": "output_type_id"},
    "median": {"point": "value"},
    "mean": {"point": "value"},
}
_INDEX_COLUMN = re.compile(r"|0|index|Unnamed: 0|__index_level_0__|\.\.\.1|X|V1")
_LEVEL_COLUMN = re.compile(r"q0\.\d+")


@dataclass(frozen=True)
class Options:
    """The options of `streamcode score` with the same names, which docs/scoring.md describes."""

    outcome: str | None = None
    point: Names = None
    normal: Names = None
    student_t: Names = None
    quantiles: Names = None
    ensemble: Names = None
    event: Names = None
    probabilities: Names = None
    statements: Names = None
    levels: str | Sequence[float] | None = None
    sample_id: str | None = None
    edges: str | Sequence[float] | None = None
    categories: Names = None
    percent: bool = False
    above: float | None = None
    vocabulary: str | None = None
    forecaster: str | None = None
    series: Names = None
    valid: str | None = None
    issued: str | None = None
    lead: str | int | None = None
    lead_unit: str | None = None
    resolution: float | None = None
    log: bool = False

    def forms(self) -> dict[str, list[str]]:
        """The choices of each form, each as [NAME=]COLUMN,COLUMN..."""
        return {form: listed(getattr(self, form)) for form in FORMS}


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def column_names(table: Table, names: Names) -> list[str]:
    """Several names may be given as one text, with commas between them."""
    return [each for name in listed(names) for each in ([name] if name in table else name.split(","))]


def settle(table: Table, truth: Table, given: Options, notes: list[str]) -> tuple[Table, Options, str | None]:
    """The rows of `table` to score, the options that the user left open, and the layout's name.

    A layout is looked for only if no forecast is named. `truth` has the outcomes, and `notes` gains a line
    for whatever is left out.
    """
    found: dict[str, Any] = {}
    layout, chosen = None, any(given.forms().values())
    if "output_type" in table and "output_type_id" in table:
        layout, (table, found) = "hubverse", _one_output_type(table, given, notes)
    elif not chosen and "predicted" in table:
        layout, found = "scoringutils", {"point": "predicted"}
        if "quantile_level" in table:
            found = {"quantiles": "predicted", "levels": "quantile_level"}
        elif "sample_id" in table:
            found = {"ensemble": "predicted", "sample_id": "sample_id"}
    elif _is_forecast_table(table, given) and (not chosen or (truth is not table and "ds" in table)):
        notes.append("Each series' rows are taken to be issued at once. If they were not, pass --lead.")
        *series, valid = list(table)[: list(table).index("mean")]
        quantiles = ",".join(filter(_LEVEL_COLUMN.fullmatch, table))
        layout, found = (
            "forecast_table",
            {"series": series, "valid": valid, "outcome": "y" if "y" in truth else None},
        )
        if not chosen:
            found |= {"quantiles": f"forecast={quantiles}"} if quantiles else {"point": "forecast=mean"}
    if layout in ("hubverse", "scoringutils"):
        for role, names in _ROLES.items():
            found[role] = next(
                (each for each in names if each in (truth if role == "outcome" else table)), None
            )
        if layout == "hubverse":
            table = _dated(table, [getattr(given, role) or found[role] for role in ("valid", "lead")], notes)
        if given.lead and given.lead not in table and (given.issued or given.valid or found["valid"]):
            found["valid" if given.issued else "issued"] = None
        used = [*vars(given).values(), *found.values(), *(name for each in _ROLES.values() for name in each)]
        used += ["output_type", "output_type_id"]
        found["series"] = [name for name in table if name not in used and not _numbers_rows(table, name)]
    options = replace(given, **{name: each for name, each in found.items() if not getattr(given, name)})
    if options.outcome is None:
        raise OptionError(
            f"name what happened with --outcome; its table's columns are {', '.join(list(truth)[:12])}"
        )
    return table, replace(options, series=column_names(table, options.series)), layout


def _is_forecast_table(table: Table, given: Options) -> bool:
    """Whether its columns start as those of `sc.forecast_table` do, and nothing says when it was issued."""
    first = list(table)[:3]
    return "mean" in first[1:] and given.outcome not in first[:2] and not (given.lead or given.issued)


def _numbers_rows(table: Table, name: str) -> bool:
    """Whether a column is the index that R or pandas saved with a table, which names no series."""
    return bool(_INDEX_COLUMN.fullmatch(name)) and len(number_rows([table[name]])[1]) == table.rows


def _dated(table: Table, names: list[Any], notes: list[str]) -> Table:
    """A target of a whole season, such as its peak, has gaps in all of `names`: the date and the horizon."""
    if not (names := [name for name in names if name in table]):
        return table
    which, first = number_rows(table[name] for name in names)
    undated = (labels(View(table, first), names) == SEPARATOR * (len(names) - 1))[which]
    if not undated.any() or undated.all():
        return table
    notes.append(f"{undated.sum():,} rows have no {' or '.join(names)}, and are not scored.")
    return View(table, np.flatnonzero(~undated))


def _one_output_type(table: Table, given: Options, notes: list[str]) -> tuple[Table, dict[str, Any]]:
    """A hub's files mix quantiles, samples and more. The first type that fits the options is scored."""
    types, asked = (
        labels(table, ["output_type"]),
        {form for form, choices in given.forms().items() if choices},
    )
    for name, found in _OUTPUT_TYPES.items():
        if (not asked or asked & found.keys()) and len(rows := np.flatnonzero(types == name)):
            if len(rows) == table.rows:
                return table, found
            notes.append(
                f"Only the output type {name} is scored; {table.rows - len(rows):,} rows are of others."
            )
            makers = [each for each in (given.forecaster, *_ROLES["forecaster"]) if each and each in table][
                :1
            ]
            which, first = number_rows([table[each] for each in makers] or [np.zeros(table.rows)])
            if len(absent := first[np.bincount(which[rows], minlength=len(first)) == 0]):
                listing = ", ".join(labels(View(table, absent), makers))
                notes.append(f"These have no {name} rows, and so no rank: {listing}.")
            return View(table, rows), found
    raise DataError(f"no row has an output_type that can be scored this way: {', '.join(_OUTPUT_TYPES)}")
