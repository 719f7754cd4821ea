"""A forecast gets one message, however many partitions might have had its series."""

import numpy as np
import pytest

from tests.support.live import Partition, message


def deliver(partitions, sender, step):
    for other in partitions:
        if other is not sender and step.notice:
            other.inbox.append(step.notice)


def take(partitions, number, *samples, **more):
    deliver(partitions, partitions[number], partitions[number].step(*samples, **more))


def messages(partitions):
    return sorted((each["series"], each["status"]) for partition in partitions for each in partition.scores)


def test_an_unknown_series_is_reported_once_even_if_a_partition_is_silent():
    partitions = [Partition(number, 3) for number in range(3)]
    forecasts = [(0, message(0, 3, series=name)) for name in ("a", "b", "nobody", "nobody")]
    for number, name in enumerate("ab"):
        take(partitions, number, range(5), range(5), forecasts, series=name)
    take(partitions, 2, forecasts=forecasts)
    for number, name in enumerate("ab"):
        take(partitions, number, [4000], [1], series=name)
    take(partitions, 2)
    assert messages(partitions) == [("a", "scored"), ("b", "scored")]
    take(partitions, 2, idle=True)
    for number in range(2):
        partitions[number].restart()
        take(partitions, number)
    assert messages(partitions)[2:] == [("nobody", "unmatched")] * 2
    assert not any(each.live.state.ballots for each in partitions)


@pytest.mark.parametrize("seed", range(12))
def test_each_forecast_gets_one_message_in_any_order_of_events(seed):
    """Series appear late and are evicted, and partitions lag and restart."""
    random, clocks, read = np.random.default_rng(seed), [0, 0], [0, 0]
    partitions = [Partition(number, 2, max_series=2, forecast_output=None) for number in range(2)]
    names = [[f"{number}{letter}" for letter in "abc"] for number in range(2)]
    forecasts = [
        (at, message(at, at + 1500, series=str(random.choice([*names[0], *names[1], "nobody"]))))
        for at in range(0, 20_000, 500)
    ]
    for _ in range(24):
        number = int(random.integers(2))
        clocks[number] += 2000
        new = forecasts[read[number] : read[number] + int(random.integers(8))]
        read[number] += len(new)
        take(partitions, number, [clocks[number]], [1], new, series=str(random.choice(names[number])))
        if random.random() < 0.15:
            partitions[number].restart()
    for number, end in ((0, 1e6), (1, 1e6), (0, 2e6), (1, 2e6)):
        take(partitions, number, [end], [1], forecasts[read[number] :], series=names[number][0])
        read[number] = len(forecasts)
    issued = [each["issued"] for partition in partitions for each in partition.scores]
    assert len(issued) == len(set(issued)) == len(forecasts)
