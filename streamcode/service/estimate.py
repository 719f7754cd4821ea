"""What `serve` would make of a topic: runs the pipeline on its newest records, and drops the frames.

Each partition gives its share of the records. No group is joined, and nothing is written or committed.
"""

import math
from dataclasses import dataclass

import numpy as np

from streamcode.codec.records.batch import Integers, joined
from streamcode.errors import DataError
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import partition_count
from streamcode.service.pipeline import COMMIT_BYTES, PAYING_BYTES, Pipeline, PipelineOptions

MOST_BYTES = 256 << 20


@dataclass
class Estimate:
    """Bytes in the log. `live_bytes` adds the commits of a worker that keeps pace with the timestamps."""

    records: int = 0
    samples: int = 0
    opaque: int = 0
    stored_bytes: int = 0
    zstd_bytes: int = 0
    frame_bytes: int = 0
    live_bytes: int = 0


async def estimate_topic(cluster: Cluster, topic: str, options: PipelineOptions, records: int) -> Estimate:
    """Estimate from the newest `records` of `topic`, coded with `options`."""
    total, commits = Estimate(), 0
    async with cluster.connect() as client:
        readers = [PartitionReader(client, topic, n) for n in range(await partition_count(client, topic))]
        bounds = [await reader.bounds() for reader in readers]
        present = sum(end - start for start, end in bounds)
        for reader, (start, end) in zip(readers, bounds, strict=True):
            if end > start:
                share = (end - start) / present
                start = max(start, end - int(np.ceil(records * share)))
                commits += await _add(total, reader, start, end, options, MOST_BYTES * share)
    if not total.records:
        raise DataError(f"topic {topic!r} holds no records to estimate from")
    total.live_bytes = total.frame_bytes + COMMIT_BYTES * commits
    return total


async def _add(
    total: Estimate, reader: PartitionReader, start: int, end: int, options: PipelineOptions, most: float
) -> int:
    """Code up to `most` bytes of a partition. Return how many more commits a live worker would make."""
    pipeline = Pipeline(options, reader.topic, reader.partition, sampling=1)
    stamps, commits, zstd_before = [], 0, total.zstd_bytes
    while start < end and most > 0:
        fetched = await reader.fetch(start, wait=0.1)
        start, most = fetched.next_offset, most - fetched.batch.nbytes
        total.stored_bytes += fetched.stored_bytes
        stamps.append(fetched.batch.timestamps)
        for piece in pipeline.pieces(fetched.batch):
            pipeline.add(piece)
            if pipeline.full:
                pipeline.flush()[1].add_to(total)
                commits += 1
    pipeline.flush()[1].add_to(total)
    times = np.sort(joined(stamps))
    paying = math.ceil(PAYING_BYTES * len(times) / max(1, total.zstd_bytes - zstd_before))
    return max(0, _live_commits(times, paying, options) - commits - 1)


def _live_commits(times: Integers, paying: int, options: PipelineOptions) -> int:
    """The commits for records that arrive at these `times`, where `paying` records are worth one."""
    usual, quiet = (round(1000 * each) for each in (options.flush_interval, options.quiet_interval))
    paid = times[np.minimum(np.arange(len(times)) + paying - 1, len(times) - 1)]
    following = times.searchsorted(
        np.maximum(times + usual, np.minimum(paid, times + quiet)), "right"
    ).tolist()
    place = commits = 0
    while place < len(times):
        place, commits = max(place + 1, following[place]), commits + 1
    return commits
