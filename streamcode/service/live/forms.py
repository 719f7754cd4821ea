"""The forms that the `forecast` of a message can take. Messages of one shape become one Forecast."""

from collections.abc import Hashable, Sequence
from typing import Annotated, Any

import msgspec

from streamcode.errors import DataError
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.statements import Vocabulary

Numbers = Annotated[tuple[float, ...], msgspec.Meta(min_length=1, max_length=1000)]


class _Form(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Point(_Form, tag="point", frozen=True):
    value: float
    width: float | None = None


class Normal(_Form, tag="normal", frozen=True):
    mean: float
    sd: float


class StudentT(_Form, tag="student-t", frozen=True):
    location: float
    scale: float
    degrees: float


class Quantiles(_Form, tag="quantiles", frozen=True):
    levels: Numbers
    values: Numbers


class Ensemble(_Form, tag="ensemble", frozen=True):
    members: Numbers


class Event(_Form, tag="event", frozen=True):
    probability: float
    above: float


class Categories(_Form, tag="categories", frozen=True):
    probabilities: Numbers
    edges: Numbers


class Statement(_Form, tag="statement", frozen=True):
    text: Annotated[str, msgspec.Meta(pattern=r"\S")]


Form = Point | Normal | StudentT | Quantiles | Ensemble | Event | Categories | Statement


def edges_of(form: Form) -> tuple[float, ...]:
    """The edges of the categories that it speaks of; none if it speaks of the value itself."""
    return (form.above,) if isinstance(form, Event) else getattr(form, "edges", ())


def shape_of(form: Form) -> Hashable:
    """What forms must share to become one Forecast."""
    parts = msgspec.structs.astuple(form)
    lengths = [len(part) if isinstance(part, tuple) else part is None for part in parts]
    return type(form), getattr(form, "levels", ()), edges_of(form), *lengths


def forecast_of(forms: Sequence[Form], vocabulary: Vocabulary | None) -> Forecast:
    """One Forecast of `forms` of one shape. Raises DataError if any of them makes no sense."""
    parts: list[Any] = list(zip(*map(msgspec.structs.astuple, forms), strict=True))
    match first := forms[0]:
        case Point():
            return Forecast.point(parts[0], None if first.width is None else parts[1])
        case Normal():
            return Forecast.normal(*parts)
        case StudentT():
            return Forecast.student_t(*parts)
        case Quantiles():
            return Forecast.from_quantiles(parts[1], first.levels)
        case Ensemble():
            return Forecast.from_ensemble(parts[0])
        case Event():
            return Forecast.event(parts[0], first.above)
        case Categories():
            return Forecast.from_probabilities(parts[0], first.edges)
    if vocabulary is None:
        raise DataError("a statement needs the service to have a --vocabulary")
    return Forecast.from_statements(parts[0], vocabulary)
