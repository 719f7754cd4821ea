"""Builds Prometheus metric families from plain data."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, cast

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily


def counter(
    name: str,
    meaning: str,
    values: float | Mapping[Any, float],
    *labels: str,
    kind: Any = CounterMetricFamily,
) -> Metric:
    """The metric streamcode_`name`, of this `kind`, with `meaning` as its help.

    With `labels`, `values` maps a label's value, or a tuple of several, to each number.
    """
    metric = kind(f"streamcode_{name}", meaning, labels=labels)
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        metric.add_metric(key if isinstance(key, tuple) else [str(key)], value)
    return cast(Metric, metric)


gauge = partial(counter, kind=GaugeMetricFamily)


def by_label(label: str, parts: Mapping[str, Iterable[Metric]]) -> Iterable[Metric]:
    """Join the families of several `parts`, giving each sample its part's name as `label`."""
    joined: dict[str, Metric] = {}
    for name, families in parts.items():
        for family in families:
            whole = joined.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            whole.samples += [each._replace(labels={label: name, **each.labels}) for each in family.samples]
    return joined.values()
