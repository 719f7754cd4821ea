"""All that can be checked of the deployment without a Docker engine, Kubernetes or Grafana."""

import asyncio
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka.broker import free_ports
from deploy.stack import prometheus_command, running
from tests.support import programs
from tests.support.kafka import consume, create_topic, eventually

ROOT = Path(__file__).parents[3]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/streamcode.json").read_text())
GRAFANA_VARIABLES = {"$__rate_interval": "1m", "$__range": "30m", "$job": "streamcode", "$topic": ".*"}
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


async def fetch(url, **query):
    """The body of a good answer, or else None."""
    try:
        async with aiohttp.request("GET", url, params=query) as response:
            return await response.text() if response.ok else None
    except aiohttp.ClientConnectionError:
        return None


async def metric(http, name):
    families = text_string_to_metric_families(await fetch(f"http://{http}/metrics") or "")
    return sum(
        each.value for family in families for each in family.samples if each.name == f"streamcode_{name}"
    )


async def has_data(prometheus, query):
    answer = await fetch(f"http://{prometheus}/api/v1/query", query=query)
    results = json.loads(answer)["data"]["result"] if answer else []
    return bool(results) and all(result["value"][1] not in ("NaN", "+Inf", "-Inf") for result in results)


def dashboard_queries():
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    queries += [re.fullmatch(r"label_values\((\w+), job\)", DASHBOARD["templating"]["list"][1]["query"])[1]]
    return [re.sub(r"\$\w+", lambda name: GRAFANA_VARIABLES[name[0]], query) for query in queries]


@pytest.mark.parametrize("arguments", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_accepts_the_configuration_and_the_alerts(arguments):
    done = subprocess.run(
        [programs.program("promtool"), *arguments.split()],
        cwd=ROOT / "deploy/prometheus",
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_compose_is_pinned_private_and_has_no_password():
    for name, service in SERVICES.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", [])), name
        assert "healthcheck" in service or "ports" not in service, name
        assert not any("PASSWORD" in variable for variable in service.get("environment", {})), name
        assert all(
            (ROOT / each.split(":")[0]).is_dir() for each in service.get("volumes", []) if each[0] == "."
        )
    assert SERVICES["grafana"]["environment"]["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert (
        f"<version>{SERVICES['kafka']['image'].split(':')[1]}<" in (ROOT / "deploy/kafka/pom.xml").read_text()
    )


async def test_the_compose_commands_feed_every_query_of_the_dashboard(kafka, topic, tmp_path):
    name = await create_topic(kafka.address, topic("sensors"))
    http, prometheus = (f"127.0.0.1:{port}" for port in free_ports(2))

    def local(command):
        words = shlex.split(command) if isinstance(command, str) else command
        addresses = {
            "kafka:19092": kafka.address,
            "0.0.0.0:9464": http,
            "127.0.0.1:9464": http,
            " sensors": f" {name}",
        }
        line = re.sub("|".join(addresses), lambda found: addresses[found[0]], shlex.join(words))
        return shlex.split(line)

    programs.program("prometheus")
    with ExitStack() as stack:
        stack.enter_context(running(local(SERVICES["streamcode"]["command"]), env=ENVIRONMENT))
        await eventually(lambda: fetch(f"http://{http}/healthz"), 240)
        subprocess.run(local(SERVICES["streamcode"]["healthcheck"]["test"][1:]), env=ENVIRONMENT, check=True)
        stack.enter_context(running(prometheus_command(tmp_path, prometheus, http)))
        with running(local(SERVICES["publisher"]["command"]), env=ENVIRONMENT, cwd=ROOT) as publisher:
            try:
                alerts = (ROOT / "deploy/prometheus/alerts.yml").read_text()
                waiting = [*dashboard_queries(), *set(re.findall(r"(?:streamcode|process)_\w+", alerts))]
                deadline = time.monotonic() + 120
                while waiting and time.monotonic() < deadline:
                    await asyncio.sleep(2)
                    waiting = [query for query in waiting if not await has_data(prometheus, query)]
                assert waiting == []
            finally:
                os.killpg(publisher.pid, signal.SIGTERM)

        scrape = await fetch(f"http://{http}/metrics")
        subprocess.run(
            [programs.program("promtool"), "check", "metrics"], input=scrape, text=True, check=True
        )

        async def agrees_with_the_broker():
            stored = sum(log.stat().st_size for log in kafka.folder.glob(f"log/{name}.frames-*/*.log"))
            counted = await metric(http, "records_total"), await metric(http, "written_bytes_total")
            return counted == (len(await consume(kafka.address, name)), stored)

        await eventually(agrees_with_the_broker, 30)
        assert await metric(http, "samples_total") == 3 * await metric(http, "records_total")
        assert await metric(http, "written_bytes_total") < await metric(http, "zstd_bytes_total")


async def test_the_kubernetes_container_starts_as_described_and_answers_its_probes(kafka, topic):
    deployment, _ = yaml.safe_load_all((ROOT / "deploy/kubernetes/streamcode.yml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    name, http = await create_topic(kafka.address, topic()), f"127.0.0.1:{free_ports(1)[0]}"
    ours = {"KAFKA": kafka.address, "INPUT": name, "OUTPUT": f"{name}.frames", "HTTP": http}
    variables = {each["name"]: ours[each["name"].removeprefix("STREAMCODE_")] for each in container["env"]}
    with running(container["args"], env=ENVIRONMENT | variables) as worker:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            url = f"http://{http}{container[probe]['httpGet']['path']}"
            await eventually(lambda url=url: fetch(url), 240)
    assert worker.returncode == 0


async def test_make_stack_runs_everything_and_ctrl_c_stops_it(tmp_path):
    programs.program("prometheus")
    ports = dict(zip(("kafka", "http", "prometheus"), free_ports(3), strict=True))
    command = [
        sys.executable,
        "-m",
        "deploy.stack",
        *(f"--{name}-port={port}" for name, port in ports.items()),
    ]
    with running(command, cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)}) as stack:
        await eventually(
            lambda: has_data(f"127.0.0.1:{ports['prometheus']}", "streamcode_samples_total > 0"), 240
        )
        os.killpg(stack.pid, signal.SIGINT)
        assert stack.wait(60) == 0
    for port in ports.values():
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))
    assert list(tmp_path.glob("streamcode-stack-*")) == []
