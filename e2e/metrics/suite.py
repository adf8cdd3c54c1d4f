"""A real Prometheus scrapes a cluster with the chart's labels, alerts and dashboard queries."""

import functools
import json
import math
import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from bench.testbed import host
from bench.testbed.cluster import Shape
from bench.testbed.host import MIB, expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import run_cases, step

from . import chart, idle_operator, jmx, prometheus, rules
from .prometheus import CLUSTER, NAMESPACE, Address, Prometheus

CAPACITY = 512 * MIB
SETTINGS = {
    "dfs.blocksize": MIB,
    "howdah.datanode.capacity": CAPACITY,
    "howdah.namenode.dead-after": "5s",
}
# In the name of a user and of a folder, and so in no metric.
PRIVATE = "confidential"


def settles(what: str, look: Callable[[], object], expected: object) -> None:
    try:
        host.wait_until(what, lambda: look() == expected, timeout=60, period=0.5)
    except host.Failure as failure:
        raise host.Failure(f"{failure}: expected {expected}, and saw {look()}") from None


@dataclass(frozen=True)
class Scene:
    cluster: Howdah
    daemons: dict[str, Address]
    prometheus: Prometheus
    token: str

    def bean(self, daemon: str, service: str, name: str) -> chart.Json:
        return jmx.bean(self.daemons[daemon], service, name, self.token)

    def active(self, role: str, service: str, name: str) -> str:
        states = {it: self.bean(it, service, name)["State"] for it in (f"{role}-0", f"{role}-1")}
        expect(sorted(states.values()) == ["active", "standby"], f"the states are {states}")
        return min(states, key=lambda daemon: states[daemon])

    def namenode(self, name: str) -> chart.Json:
        return self.bean(self.active("namenode", "NameNode", "NameNodeStatus"), "NameNode", name)

    def expect_alerts(self, when: str, *names: str) -> None:
        expected = sorted(f"Howdah{name}" for name in names)
        settles(f"the alerts are right {when}", self.prometheus.alerts, expected)
        time.sleep(4)
        expect(self.prometheus.alerts() == expected, f"the alerts {when} do not stay {expected}")
        step(f"{when}: {', '.join(expected) or 'no alert'}")


def work(cluster: Howdah) -> None:
    text = cluster.folder / "text"
    text.write_text("".join(f"word{number % 1000}\n" for number in range(200_000)))
    cluster.shell("-mkdir", "-p", f"/{PRIVATE}")
    cluster.shell("-put", text, f"/{PRIVATE}/text")
    cluster.run(cluster.tool("example", "wordcount", f"/{PRIVATE}/text", f"/{PRIVATE}/counts"))
    user = {**cluster.environment(), "HADOOP_TOKEN_FILE_LOCATION": str(cluster.token_file(PRIVATE))}
    try:
        host.run(cluster.tool("dfs", "-mkdir", f"/{PRIVATE}/denied"), user)
    except host.Failure as refusal:
        expect("Permission denied" in str(refusal), str(refusal))


def check_pages(scene: Scene) -> None:
    manual = (host.ROOT / "docs/monitoring.md").read_text()
    documented = set(re.findall(r"`(\w+)(?:\{[^`]*\})?`", manual))
    for daemon, (ip, port) in scene.daemons.items():
        page = host.http_get(port, "/metrics", ip) or ""
        prometheus.check_metrics(daemon, page)
        expect(PRIVATE not in page, f"the metrics of {daemon} name a user or a path")
        names = re.findall(rf"^# TYPE (?:howdah_{daemon.split('-')[0]}_)?(\w+)", page, re.M)
        expect("process_open_fds" in names, f"{daemon} has no metrics of its process")
        expect(set(names) <= documented, f"docs/monitoring.md lacks {set(names) - documented}")
    step(f"promtool accepts the metrics of {len(scene.daemons)} processes, and all are documented")


def check_queries(scene: Scene) -> None:
    def is_empty(query: str) -> bool:
        variables = {"$namespace": NAMESPACE, "$cluster": CLUSTER, "$__rate_interval": "5m"}
        for variable, value in variables.items():
            query = query.replace(variable, value)
        return not any(map(math.isfinite, scene.prometheus.values(query)))

    dashboard = chart.dashboard()
    queries = [it["expr"] for panel in dashboard["panels"] for it in panel.get("targets", [])]
    settles("each query returns data", lambda: list(filter(is_empty, queries)), [])
    for variable in dashboard["templating"]["list"][1:]:
        [(selector, label)] = re.findall(r"label_values\((.*), (\w+)\)", variable["query"])
        matching = {"match[]": selector.replace("$namespace", NAMESPACE)}
        choices = scene.prometheus.api(f"label/{label}/values", **matching)
        expect(choices in ([NAMESPACE], [CLUSTER]), f"the dashboard offers {choices} for {label}")

    expressions = " ".join(rule["expr"] for rule in chart.alerts(chart.rule_file()).values())
    selectors = set(re.findall(r"\b(?:up|(?:howdah|process)_\w+)\b(?:\{.*?\})?", expressions))
    absent = list(filter(is_empty, selectors - {"howdah_cluster"}))
    expect(not absent, f"the alerts name {absent}, which no process has")
    loaded = [it for group in scene.prometheus.api("rules")["groups"] for it in group["rules"]]
    expect(all(rule["health"] == "ok" for rule in loaded), "a rule cannot be evaluated")
    step(f"{len(queries)} dashboard queries return data, as do {len(selectors) - 1} in the alerts")


def check_figures(scene: Scene) -> None:
    """The metrics and the beans against what the work must have left."""
    active = "and howdah_namenode_active == 1"
    for query, expected in {
        f"howdah_namenode_capacity_bytes {active}": 3 * CAPACITY,
        f"howdah_namenode_answering_voters {active}": 3,
        "sum(howdah_namenode_witness)": 1,
        'sum(howdah_namenode_failed_calls_total{exception="AccessControlException"})': 1,
        'sum(howdah_resourcemanager_applications_ended_total{state="SUCCEEDED"})': 1,
        'sum(howdah_nodemanager_memory_bytes{kind="allocated"})': 0,
        'sum(howdah_nodemanager_memory_bytes{kind="capacity"})': 3 * 4096 * MIB,
        'sum(howdah_resourcemanager_queue_memory_bytes{kind="guaranteed"})': 3 * 4096 * MIB,
        'howdah_operator_resources{kind="HadoopCluster"}': 1,
    }.items():
        settles(query, functools.partial(scene.prometheus.values, query), [expected])

    state = scene.namenode("FSNamesystemState")
    figures = [state[name] for name in ("CapacityTotal", "NumLiveDataNodes", "FSState")]
    expect(figures == [3 * CAPACITY, 3, "Operational"], f"FSNamesystemState is {state}")
    dataset = scene.bean("datanode-0", "DataNode", "FSDatasetState")
    expect(dataset["Capacity"] == CAPACITY and dataset["DfsUsed"] > MIB, f"it has {dataset}")
    manager = scene.active("resourcemanager", "ResourceManager", "RMInfo")
    root = scene.bean(manager, "ResourceManager", "QueueMetrics,q0=root")
    expect((root["AppsCompleted"], root["AvailableMB"]) == (1, 3 * 4096), f"the queue has {root}")

    namenode = scene.daemons["namenode-0"]
    expect(jmx.page(namenode) is None, "/jmx answers without a token")
    info = jmx.bean(namenode, "NameNode", "NameNodeInfo", scene.cluster.token("ada"))
    expect("Total" in info and "LiveNodes" not in info, f"an ordinary user sees {list(info)}")
    step("the metrics and /jmx have the right figures, and /jmx needs a token")


def check_logs(cluster: Howdah) -> None:
    lines = [it for log in cluster.folder.glob("logs/*") for it in log.read_text().splitlines()]
    for line in lines:
        keys = set(json.loads(line)) if line.startswith("{") else set()
        expect(keys >= {"timestamp", "level", "target", "fields"}, f"a daemon logged {line}")
    expect(lines, "the daemons logged nothing")
    step(f"all {len(lines)} lines of the logs are JSON")


def lose_datanodes(scene: Scene) -> None:
    cluster = scene.cluster
    cluster.lose_daemon("datanode-0")
    down = ["DataNodesDown", "DaemonDown datanode-0"]
    scene.expect_alerts("without one DataNode", *down)
    settles("it is dead", lambda: len(json.loads(scene.namenode("NameNodeInfo")["DeadNodes"])), 1)

    # With this many blocks, some have their only replica on the next node to be lost.
    (cluster.folder / "single").write_bytes(random.Random(1).randbytes(24 * MIB))
    cluster.shell("-D", "dfs.replication=1", "-put", cluster.folder / "single", "/single")
    cluster.lose_daemon("datanode-1")
    graver = ["DaemonDown datanode-1", "BlocksAtRisk", "BlocksMissing"]
    scene.expect_alerts("without two", *down, *graver)
    expect(scene.namenode("FSNamesystem")["MissingBlocks"] > 0, "/jmx shows no missing block")

    cluster.restore_daemon("datanode-0")
    cluster.restore_daemon("datanode-1")
    scene.expect_alerts("with both back")


class JsonLogging(Howdah):
    def environment(self) -> dict[str, str]:
        return {**super().environment(), "HOWDAH_LOG_FORMAT": "json"}


def scraped() -> None:
    prometheus.programs()
    chart.monitoring()
    with (
        host.scratch() as scratch,
        JsonLogging(scratch / "cluster", Shape(racks=3), ha=True, settings=SETTINGS) as cluster,
        idle_operator.running(scratch) as operator,
    ):
        names = sorted(path.stem for path in cluster.folder.glob("run/*-*.pid"))
        daemons = {name: cluster.http_address(name) for name in names} | {"operator": operator}
        with prometheus.scraping(scratch / "prometheus", daemons) as server:
            scene = Scene(cluster, daemons, server, cluster.token())
            settles("each is scraped", lambda: server.values("sum(up)"), [len(daemons)])
            work(cluster)
            scene.expect_alerts("after a job")
            check_pages(scene)
            check_queries(scene)
            check_figures(scene)
            check_logs(cluster)
            lose_datanodes(scene)


CASES = {"rules": rules.check, "scraped": scraped, "jmx-like-apache": jmx.like_apache}

if __name__ == "__main__":
    host.main(lambda: run_cases("e2e/metrics/run", __doc__, CASES))
