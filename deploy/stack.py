"""Runs Kafka, the service, a publisher and, if it is installed, Prometheus, on loopback until Ctrl-C."""

import argparse
import asyncio
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from deploy.kafka.broker import Broker, BrokerError

DEPLOY = Path(__file__).resolve().parent
STREAMCODE = (sys.executable, "-m", "streamcode")
TOPIC = "sensors"


@contextmanager
def running(command: Sequence[object], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a process for the length of a block, out of Ctrl-C's reach, so that it is stopped in its turn."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()


def prometheus_command(folder: Path, address: str, target: str) -> list[str]:
    """Copy the shipped configuration to a folder, aimed at `target`, and give the command that runs it."""
    config = shutil.copytree(DEPLOY / "prometheus", folder / "prometheus") / "prometheus.yml"
    config.write_text(config.read_text().replace("streamcode:9464", target))
    return [
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        f"--web.listen-address={address}",
        "--log.level=error",
    ]


async def create_topic(address: str) -> None:
    admin = AIOKafkaAdminClient(bootstrap_servers=address)
    await admin.start()
    try:
        await admin.create_topics([NewTopic(TOPIC, 1, 1)])
    finally:
        await admin.close()


def run(stack: ExitStack, ports: argparse.Namespace) -> str:
    """Start everything, and return the name of the first part that ends by itself."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="streamcode-stack-")))
    kafka = stack.enter_context(Broker(folder / "kafka", ports.kafka_port)).address
    asyncio.run(create_topic(kafka))
    http, prometheus = f"127.0.0.1:{ports.http_port}", f"127.0.0.1:{ports.prometheus_port}"

    serve = ["serve", "--kafka", kafka, "--input", TOPIC, "--output", f"{TOPIC}.frames", "--http", http]
    publish = ["publish", "-", "--kafka", kafka, "--topic", TOPIC]
    parts = {"the service": stack.enter_context(running([*STREAMCODE, *serve]))}
    sensors = stack.enter_context(running([sys.executable, DEPLOY / "sensors.py"], stdout=subprocess.PIPE))
    parts["the publisher"] = stack.enter_context(running([*STREAMCODE, *publish], stdin=sensors.stdout))
    if shutil.which("prometheus"):
        parts["Prometheus"] = stack.enter_context(running(prometheus_command(folder, prometheus, http)))

    print(f"Kafka       {kafka}, with topics {TOPIC} (synthetic) and {TOPIC}.frames")
    print(f"Live page   http://{http}")
    print("Prometheus ", f"http://{prometheus}" if "Prometheus" in parts else "is not installed")
    print("Ctrl-C stops them all, and deletes their data.", flush=True)
    while True:
        for name, process in parts.items():
            if process.poll() is not None:
                return name
        time.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make stack ARGS=...", description=__doc__)
    for name, port in {"kafka": 9092, "http": 9464, "prometheus": 9090}.items():
        parser.add_argument(f"--{name}-port", type=int, default=port, metavar=str(port))
    ports = parser.parse_args()

    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for ending in endings:
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        try:
            sys.exit(f"Stopping, because {run(stack, ports)} ended.")
        except BrokerError as error:
            sys.exit(str(error))
        finally:
            for ending in endings:  # a second Ctrl-C must not leave anything running
                signal.signal(ending, signal.SIG_IGN)


if __name__ == "__main__":
    main()
