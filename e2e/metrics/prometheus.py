"""A real Prometheus on loopback, and its promtool."""

import copy
import functools
import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from bench.testbed import host

from . import chart
from .chart import Json

NAMESPACE = "data"
CLUSTER = "lake"
# Takes the place of each alert's `for`, which `rules.py` tests as it is.
PATIENCE = "3s"
PORT_NAMES = {"datanode": "datanode-http", "nodemanager": "nodemgr-http"}

Address = tuple[str, int]


@functools.cache
def programs() -> Path:
    """Debian's package is only unpacked, since installing it would start a server."""

    def unpack(folder: Path) -> None:
        host.say("unpacking Debian's prometheus")
        download = ["sh", "-c", 'cd "$0" && apt-get download prometheus', str(folder)]
        try:
            host.run(download)
        except host.Failure:
            host.run(["apt-get", "-o", "DPkg::Lock::Timeout=300", "update"])
            host.run(download)
        [package] = folder.glob("*.deb")
        host.run(["dpkg-deb", "--extract", package, folder])
        package.unlink()

    return host.cached("prometheus", [], unpack) / "usr/bin"


def promtool(*arguments: host.Argument) -> str:
    return host.run([programs() / "promtool", *arguments]).stdout


def check_metrics(daemon: str, page: str) -> None:
    command = host.words([programs() / "promtool", "check", "metrics"])
    done = subprocess.run(command, input=page, capture_output=True, text=True)
    host.expect(done.returncode == 0, f"promtool refuses the metrics of {daemon}:\n{done.stderr}")


def scrape_job(daemon: str, address: Address) -> Json:
    """Scrapes a process as if the chart's PodMonitor had found it in a pod of its name."""
    container = daemon.split("-")[0]
    labels = {"namespace": NAMESPACE, "pod": daemon}
    labels["__meta_kubernetes_pod_container_name"] = container
    labels["__meta_kubernetes_pod_label_howdah_dev_cluster"] = CLUSTER
    monitor = "howdah-operator" if container == "operator" else "howdah-daemons"
    return {
        "job_name": daemon,
        "static_configs": [{"targets": [f"{address[0]}:{address[1]}"], "labels": labels}],
        "relabel_configs": chart.relabelings(monitor, PORT_NAMES.get(container, "http")),
    }


@dataclass(frozen=True)
class Prometheus:
    port: int

    def api(self, path: str, **parameters: str) -> Json:
        page = host.http_get(self.port, f"/api/v1/{path}?{urlencode(parameters)}")
        if page is None:
            raise host.Failure(f"Prometheus refuses {path} with {parameters}")
        return json.loads(page)["data"]

    def values(self, query: str) -> list[float]:
        return [float(series["value"][1]) for series in self.api("query", query=query)["result"]]

    def alerts(self) -> list[str]:
        """Each as `NAME POD` or `NAME`, with a question mark if it is only pending."""

        def describe(alert: Json) -> str:
            name = f"{alert['labels']['alertname']} {alert['labels'].get('pod', '')}".strip()
            return name if alert["state"] == "firing" else f"{name}?"

        return sorted(map(describe, self.api("alerts")["alerts"]))


@contextmanager
def scraping(folder: Path, daemons: Mapping[str, Address]) -> Iterator[Prometheus]:
    rules = copy.deepcopy(chart.rule_file())
    for rule in chart.alerts(rules).values():
        rule["for"] = PATIENCE
    settings = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [scrape_job(*daemon) for daemon in daemons.items()],
    }
    folder.mkdir()
    (folder / "rules.yaml").write_text(json.dumps(rules))
    (folder / "prometheus.yaml").write_text(json.dumps(settings))
    [port] = host.free_ports(1)
    command: host.Command = [
        programs() / "prometheus",
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with host.background(command, {}, timeout=900) as server:

        def is_ready() -> bool:
            if not server.is_running():
                server.finish()
            return host.http_get(port, "/-/ready") is not None

        host.wait_until("Prometheus is ready", is_ready, period=0.2)
        yield Prometheus(port)
