"""Apache Kafka on loopback, one node or several, from its Maven jars. Needs Java 17, and Maven once.

As a script it runs one node in the foreground, keeping its topics in .kafka/data:  broker.py [PORT]
"""

import fcntl
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

POM = Path(__file__).resolve().with_name("pom.xml")
HOME = POM.parents[2] / ".kafka"
CLUSTER_ID = "c3RyZWFtY29kZS1sb2NhbA"
START_SECONDS = 120

JVM_FLAGS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
)
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.cleaner.backoff.ms": 1000,
    # After a kill, the broker cannot register again until its old session has run out.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
}


class BrokerError(Exception):
    """The broker cannot run here."""


def _require(name: str) -> None:
    if shutil.which(name) is None:
        raise BrokerError(
            f"the local Kafka broker needs `{name}`: install Java 17 or later and Maven "
            "(`apt-get install default-jre-headless maven`, or `brew install maven`)"
        )


def _run(command: Sequence[object], failure: str) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise BrokerError(f"{failure}:\n{done.stdout}{done.stderr}")


def jars() -> Path:
    """The folder of Kafka's jars, fetched on first use."""
    _require("java")
    folder = HOME / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    HOME.mkdir(exist_ok=True)
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test processes start together
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            copy = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
            _require("mvn")
            _run(["mvn", "-q", "-B", "-f", POM, *copy], "Maven could not fetch Kafka")
            partial.rename(folder)
    return folder


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    """A broker whose files are in `folder`. It can be stopped and started again with its topics.

    `listeners` names more of them by security protocol, and `scram` holds users as StorageTool takes them.
    `controller` is the port of its controller, and `flags` are more for Java.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        listeners: Sequence[str] = (),
        settings: Mapping[str, object] | None = None,
        scram: Sequence[str] = (),
        controller: int | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        self._java = ["java", *JVM_FLAGS, *flags, "-cp", f"{jars()}/*"]
        self._process: subprocess.Popen[bytes] | None = None
        self.folder = folder
        self.log = folder / "broker.log"
        self._file = folder / "server.properties"

        spare, another, *others = free_ports(2 + len(listeners))
        self._port = port or spare
        ports = {
            "PLAINTEXT": self._port,
            "CONTROLLER": controller or another,
            **dict(zip(listeners, others, strict=True)),
        }
        self.addresses = {name: f"127.0.0.1:{number}" for name, number in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        every = {
            **SETTINGS,
            "log.dirs": folder / "log",
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "listener.security.protocol.map": ",".join(
                f"{name}:{'PLAINTEXT' if name == 'CONTROLLER' else name}" for name in ports
            ),
            **(settings or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        self._file.write_text("".join(f"{name}={value}\n" for name, value in every.items()))
        if not (folder / "log" / "meta.properties").exists():
            users = [word for user in scram for word in ("--add-scram", user)]
            tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self._file, *users]
            _run([*self._java, *tool], "Kafka could not format its storage (it needs Java 17 or later)")

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        if _listening(self._port):
            raise BrokerError(f"something already listens on {self.address}")
        ready = "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info"
        with self.log.open("wb") as log:
            command = [*self._java, ready, "kafka.Kafka", str(self._file)]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait_until_ready(self) -> None:
        assert self._process
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in self.log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise BrokerError(f"Kafka did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.1)

    def send_signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def wait(self) -> int:
        return self._process.wait() if self._process else 0

    def stop(self) -> None:
        """Shut down cleanly."""
        if self._process:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(30)
        self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def __enter__(self) -> "Broker":
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Brokers(list[Broker]):
    """A cluster of `count` nodes, each also a controller, which works while most of them run.

    Kafka's own topics are on every node. Others get one replica unless they ask, as with Kafka's defaults.
    """

    def __init__(self, folder: Path, count: int = 3) -> None:
        ports = free_ports(2 * count)
        shared = {
            "controller.quorum.voters": ",".join(
                f"{n + 1}@127.0.0.1:{ports[count + n]}" for n in range(count)
            ),
            "offsets.topic.replication.factor": count,
            "offsets.topic.num.partitions": count,
            "transaction.state.log.replication.factor": count,
            "transaction.state.log.min.isr": count // 2 + 1,
            "transaction.state.log.num.partitions": count,
            "leader.imbalance.check.interval.seconds": 5,  # a node that returns soon leads again
        }

        def node(n: int) -> Broker:
            settings = {**shared, "node.id": n + 1}
            return Broker(folder / f"node-{n + 1}", ports[n], settings=settings, controller=ports[count + n])

        with ThreadPoolExecutor() as pool:
            super().__init__(pool.map(node, range(count)))
        self.address = ",".join(broker.address for broker in self)

    def __enter__(self) -> "Brokers":
        try:
            for broker in self:
                broker.launch()
            for broker in self:
                broker.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self:
            broker.kill()


def main(port: str = "9092") -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), Broker(HOME / "data", int(port)) as broker:
            print(
                f"Kafka is ready on {broker.address}, logging to {broker.log}. Ctrl-C stops it.", flush=True
            )
            sys.exit(broker.wait())
    except BrokerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
