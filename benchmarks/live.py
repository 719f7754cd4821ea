"""The figures of docs/live.md: python benchmarks/live.py [loss LOAD.csv] [commits] [state] [rate]

LOAD.csv has an hourly series in its second column.
"""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from on_kafka import fill, local_cluster, worker

import streamcode as sc
from streamcode.scoring.distributions.base import pinball
from streamcode.service.live.engine import Live, warm_up
from streamcode.service.live.journal import Written
from streamcode.service.live.messages import Offered
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.own_forecasts import LEVELS
from streamcode.service.live.samples import Samples
from streamcode.service.pipeline import Pipeline, PipelineOptions
from streamcode.service.sizes import BATCH_HEADER_BYTES, MARKER_BYTES

START = 1_767_349_200  # seconds
RECORDS = 1_000_000


def loss(path):
    """A commit comes every 29 hours, so that forecasts are issued at every hour of the day."""
    load, live = pd.read_csv(path).iloc[:, 1].to_numpy(float), Live(LiveOptions("ours", horizons=(24,)))
    targets, quantiles = [], []
    for hours in np.array_split(np.arange(len(load) - 24), len(load) // 29):
        seconds = START + 3600 * hours
        step = live.step(
            Samples.of([("grid", "load")], 0 * hours, seconds * 10**9, seconds * 1000, load[hours])
        )
        targets.append(hours[-1] + 24)
        quantiles.append(json.loads(step.forecasts[0][1])["forecast"]["values"])
    library = sc.backtest(load, 24, seasons=(24, 168, "auto")).quantile(LEVELS)[targets]
    ours, theirs = (
        pinball(load[targets, None], each, np.array(LEVELS)).mean() for each in (quantiles, library)
    )
    print(f"Pinball loss a day ahead: {ours:.1f} live, {theirs:.1f} by the library, so {ours / theirs:.3f}x")


def rivals_of(names, issued, valid, first_offset):
    about = {"forecaster": "rival", "issued": issued, "valid": valid}
    about["forecast"] = {"type": "normal", "mean": 50, "sd": 20}
    return [
        Offered(json.dumps(about | {"series": series, "field": field}).encode(), issued * 1000, 0, offset)
        for offset, (series, field) in enumerate(names, first_offset)
    ]


def commit_time(fields, each, horizon, rivals, steps=20):
    options = LiveOptions("ours", "theirs" if rivals else None, horizons=(horizon,))
    warm_up(options)
    live, names = Live(options), [(f"s{number}", "x") for number in range(fields)]
    random, spent, now = np.random.default_rng(0), 0.0, START
    for number in range(-3, steps):  # the first steps fill the histories, and are not timed
        length = each if number > -3 else 600
        forecasts = rivals_of(names if rivals else (), now, now + horizon, (number + 3) * fields)
        at, which = np.repeat(now + 1 + np.arange(length), fields), np.tile(np.arange(fields), length)
        values, now, began = random.normal(size=len(at)).round(2), now + length, time.process_time()
        live.step(Samples.of(names, which, at * 10**9, at * 1000, values), forecasts)
        spent += (time.process_time() - began) * (number >= 0)
    case = f"{fields:,} fields x {each:,} samples, {horizon} ahead" + ", a rival each" * rivals
    print(f"{case}: {1000 * spent / steps:.0f} ms a commit")


def readings(levels, seconds, offset=0):
    """A record for each row of `levels`, with a field for each column."""
    form = b"{" + b",".join(b'"f%d":%%.2f' % field for field in range(levels.shape[1])) + b"}"
    return [
        sc.Record(b"sensor-%04d" % key, form % tuple(row), seconds * 1000, offset + key)
        for key, row in enumerate(levels.tolist())
    ]


def state_share(rivals, series=64, commits=1000):
    """Each series has a sample a minute, and each minute a commit. Sizes are those in Kafka's log."""
    live, pipeline = Live(LiveOptions("ours", "theirs" if rivals else None)), Pipeline(PipelineOptions())
    live.resume(0)
    random, frames, state, worst = np.random.default_rng(0), 0, 0, 0.0
    levels = random.uniform(10, 90, (series, 1))
    for number in range(commits):
        now, levels = START + 60 * number, levels + random.normal(0, 0.05, levels.shape)
        pipeline.add(sc.Batch.of(readings(levels, now, series * number)))
        _, commit = pipeline.flush()
        samples = Samples.of_report(commit.coded)
        step = live.step(samples, rivals_of(samples.names if rivals else (), now, now + 60, series * number))
        saved = live.save(step, Written(2 * number, 2 * number + 1, commit.frame_bytes, commit.keyframes > 0))
        frames += commit.frame_bytes
        state += sum(len(key) + len(value or b"") + 8 for key, value in saved)
        state += (BATCH_HEADER_BYTES + MARKER_BYTES) * bool(saved)
        worst = max(worst, state / frames)
        if number + 1 in (10, commits):
            case = f"{series} slow series" + ", a rival each" * rivals
            print(f"{case}, {number + 1:,} commits: state/frames {state / frames:.2f}, at most {worst:.2f}")


async def rate(cluster, keys=100):
    """Start-up is left out: the count runs from the first commit."""
    random, rates = np.random.default_rng(0), []
    walks = random.uniform(10, 90, (keys, 8)) + random.normal(0, 0.05, (RECORDS // keys, keys, 8)).cumsum(0)
    records = [each for at, rows in enumerate(walks) for each in readings(rows, START + at)]
    for topic, options in (("plain", ()), ("wide", ("--forecast-output", "wide.forecasts"))):
        await fill(cluster, topic, records)
        with worker(cluster, topic, *options) as committed:
            first = await committed(1)
            done = await committed(RECORDS, 2) - first
        rates.append(done["streamcode_records_total"] / done["process_cpu_seconds_total"])
    plain, ours = rates
    peer = [Path(__file__).with_name("service_peers.py"), "confluent", cluster.hosts, topic, str(RECORDS)]
    theirs = float(subprocess.run([sys.executable, *peer], check=True, stdout=subprocess.PIPE).stdout)
    print(f"{keys:,} keys of eight fields: {ours:,.0f} records per CPU-second (target 120,000)")
    print(f"  without forecasts: {plain:,.0f}")
    print(f"  confluent-kafka with json.loads: {theirs:,.0f}, so {ours / theirs:.2f}x (target 0.4x)")


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["commits", "state", "rate"]
    if "loss" in wanted:
        loss(wanted[wanted.index("loss") + 1])
    if "commits" in wanted:
        for shape in ((1000, 1, 1, False), (1000, 1, 1, True), (128, 1, 24, False), (1000, 1, 24, False)):
            commit_time(*shape)
    if "state" in wanted:
        for with_rivals in (False, True):
            state_share(with_rivals)
    if "rate" in wanted:
        with local_cluster() as local:
            asyncio.run(rate(local))
