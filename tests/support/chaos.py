"""Kills and freezes workers and brokers under load, then compares every restored record with the input.

    python -m tests.support.chaos [BLOWS] [SEED]

One blow in ten hits one of three brokers, and blows at the workers go on while it is down.
"""

import asyncio
import logging
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from deploy.kafka.broker import Brokers
from streamcode.cli.main import main as command_line
from streamcode.service.kafka.reader import PartitionReader
from tests.support.kafka import eventually
from tests.support.rig import Rig

PARTITIONS, WORKERS, SESSION_SECONDS = 6, 3, 2
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["streamcode.cli.main", "tests.support.rig", "tests.support.warm"])


def _serve(arguments, log):
    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    sys.argv = ["streamcode", "serve", *arguments]
    command_line()


class Chaos:
    def __init__(self, rig, brokers, log, seed):
        self._rig, self._brokers, self._log, self._chance = rig, brokers, log, random.Random(seed)
        self._workers = []
        self.dealt = Counter()

    async def run(self, blows):
        """Return how many records came back."""
        rig = self._rig
        await rig.create(PARTITIONS, {"min.insync.replicas": "2"}, replicas=3)
        try:
            self._workers += [await asyncio.to_thread(self._start) for _ in range(WORKERS)]
            async with rig.cluster.connect() as self._client, rig.load(), asyncio.TaskGroup() as tasks:
                await eventually(self._commits, 280)  # they may have to compile
                outage = None
                for blow in range(blows):
                    await self._until_work_goes_on()
                    if blow % 10:
                        await self._hit_worker()
                    else:
                        await (outage or asyncio.sleep(0))
                        outage = tasks.create_task(self._hit_broker())
            await rig.comes_back()
            assert all(worker.is_alive() for worker in self._workers), self._log.read_text()[-3000:]
        finally:
            for worker in self._workers:
                worker.kill()
                worker.join()
        sent = await rig.sent()
        assert await rig.restored() == sent
        assert await rig.notes() == []
        return len(sent)

    def _start(self):
        rig = self._rig
        arguments = f"""--kafka {rig.address} --input {rig.input} --output {rig.output} --http 127.0.0.1:0
            --flush-interval 0.2 --keyframe-interval 3 --session-timeout {SESSION_SECONDS}"""
        worker = _FORKS.Process(target=_serve, args=(arguments.split(), self._log), daemon=True)
        worker.start()
        return worker

    async def _commits(self):
        """Grows with every commit."""
        if len((await self._client.describe(self._rig.output)).leaders) < PARTITIONS:
            return 0
        readers = [PartitionReader(self._client, self._rig.output, n, 90) for n in range(PARTITIONS)]
        return sum(end for _, end in await asyncio.gather(*(reader.bounds() for reader in readers)))

    async def _until_work_goes_on(self):
        before = await self._commits()

        async def moved():
            assert all(worker.is_alive() for worker in self._workers), self._log.read_text()[-3000:]
            return await self._commits() >= before + 2 * PARTITIONS

        await eventually(moved)
        await asyncio.sleep(self._chance.uniform(0, 0.2))

    async def _hit_worker(self):
        number = self._chance.randrange(WORKERS)
        victim = self._workers[number]
        kills, freezes = self.dealt["worker kills"], self.dealt["worker freezes"]
        if self._chance.random() < 0.5 if kills and freezes else not kills:  # the shortest run has both
            self.dealt["worker kills"] += 1
            victim.kill()
            self._workers[number] = await asyncio.to_thread(self._start)
        else:
            self.dealt["worker freezes"] += 1
            os.kill(victim.pid, signal.SIGSTOP)
            await asyncio.sleep(self._chance.uniform(0, 2 * SESSION_SECONDS))
            os.kill(victim.pid, signal.SIGCONT)

    async def _hit_broker(self):
        victim = self._chance.choice(self._brokers)
        frozen = self.dealt["broker kills"] > 3 * self.dealt["broker freezes"] + 2
        self.dealt["broker freezes" if frozen else "broker kills"] += 1
        if frozen:
            victim.send_signal(signal.SIGSTOP)
        else:
            victim.kill()
        try:
            await asyncio.sleep(6)  # its partitions get other leaders
        finally:
            await asyncio.to_thread(lambda: victim.send_signal(signal.SIGCONT) if frozen else victim.start())

        async def in_sync():
            topics = await self._client.describe_topics([self._rig.input, self._rig.output])
            return all(len(each["isr"]) == 3 for topic in topics for each in topic["partitions"])

        await eventually(in_sync)


def main(blows="200", seed="2027"):
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # the producer's retries
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as name, Brokers(folder := Path(name)) as brokers:
        chaos = Chaos(Rig(brokers, "chaos", folder), brokers, folder / "workers.log", int(seed))
        try:
            records = asyncio.run(chaos.run(int(blows)))
        except Exception:
            print(
                f"After {dict(chaos.dealt)}, the workers said:",
                (folder / "workers.log").read_text()[-20_000:],
            )
            raise
        recoveries = (folder / "workers.log").read_text().count("Coding chaos/")
    dealt = ", ".join(f"{count} {kind}" for kind, count in sorted(chaos.dealt.items()))
    print(f"All {records:,} records came back exactly, through {dealt} and {recoveries:,} recoveries.")
    print(f"That took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
