"""What `serve` would make of a topic: runs the pipeline on its newest records, and drops the frames.

Each partition gives its share of the records. No group is joined, and nothing is written or committed.
"""

from dataclasses import dataclass

import numpy as np

from streamcode.errors import DataError
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import partition_count
from streamcode.service.pipeline import Pipeline, PipelineOptions
from streamcode.service.sizes import BATCH_HEADER_BYTES, MARKER_BYTES

COMMIT_BYTES = BATCH_HEADER_BYTES + MARKER_BYTES + 36  # the rest frames the record and the frame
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
    intervals, commits = set[int](), 0
    while start < end and most > 0:
        fetched = await reader.fetch(start, wait=0.1)
        pipeline.add(fetched.batch)
        start, most = fetched.next_offset, most - fetched.batch.nbytes
        total.stored_bytes += fetched.stored_bytes
        intervals.update(np.unique(fetched.batch.timestamps // (options.flush_interval * 1000)).tolist())
        if pipeline.full or start >= end or most <= 0:
            pipeline.flush()[1].add_to(total)
            commits += 1
    return max(0, len(intervals) - commits)
