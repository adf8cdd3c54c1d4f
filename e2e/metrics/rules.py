"""Each alert on made-up series, with its own `for`: silent at first, and firing in the end."""

import json
import re

from bench.testbed import host
from bench.testbed.host import expect
from bench.testbed.suite import step

from . import chart, prometheus
from .chart import Json

LABELS = 'namespace="data",howdah_cluster="lake",pod="a"'
# Each series as promtool writes it, with a sample a minute.
HEALTHY = {
    "up": "1",
    "howdah_ready": "1",
    "howdah_ready{daemon='resourcemanager'}": "0",
    "process_start_time_seconds": "5",
    "process_open_fds": "70",
    "process_max_fds": "100",
    "namenode_active": "1",
    "namenode_voters": "3",
    "namenode_answering_voters": "3",
    "namenode_takeovers_total": "2",
    "namenode_safe_mode": "0",
    "namenode_rolled_back": "0",
    "namenode_disk_full": "0",
    "namenode_commit_seconds_sum": "0+4",
    "namenode_commit_seconds_count": "0+10",
    "namenode_missing_blocks": "0",
    "namenode_blocks_at_risk": "0",
    "namenode_replicable_blocks": "0",
    "namenode_down_datanodes": "0",
    # The witness hears from no DataNode, and its word must not count.
    "namenode_down_datanodes{role='witness'}": "3",
    "namenode_remaining_bytes": "21",
    "namenode_capacity_bytes": "100",
    "datanode_failed_volumes": "0",
    "datanode_failed_replicas_total": "3",
    "datanode_sync_seconds_sum": "0+10",
    "datanode_sync_seconds_count": "0+10",
    "resourcemanager_active": "1",
    "resourcemanager_applications{state='ACCEPTED'}": "2",
    "resourcemanager_containers": "1",
    "nodemanager_healthy": "1",
    "operator_leading": "1",
    "operator_failing_resources": "0",
    "operator_unready_resources{kind='HadoopCluster'}": "0",
}
# The one series that differs, and the alerts that it must fire.
TROUBLES = [
    ("up", "0", "DaemonDown"),
    ("howdah_ready", "0", "DaemonNotReady"),
    ("process_start_time_seconds", "0+60", "DaemonRestarting"),
    ("process_open_fds", "81", "FileDescriptorsLow"),
    ("namenode_active", "0", "NoActiveNameNode"),
    ("namenode_active", "_", "NoActiveNameNode"),
    ("namenode_answering_voters", "2", "VoterDown"),
    ("namenode_takeovers_total", "0+1", "NameNodeFlapping"),
    ("namenode_safe_mode", "1", "SafeMode"),
    ("namenode_rolled_back", "1", "NamespaceRolledBack"),
    ("namenode_disk_full", "1", "NameNodeDiskFull"),
    ("namenode_commit_seconds_sum", "0+6", "CommitsSlow"),
    ("namenode_missing_blocks", "1", "BlocksMissing"),
    ("namenode_blocks_at_risk", "1", "BlocksAtRisk"),
    ("namenode_replicable_blocks", "1", "RepairBehind"),
    ("namenode_down_datanodes", "1", "DataNodesDown"),
    ("namenode_remaining_bytes", "19", "StorageLow"),
    ("namenode_remaining_bytes", "4", "StorageFull StorageLow"),
    ("datanode_failed_volumes", "1", "VolumeFailed"),
    ("datanode_failed_replicas_total", "0+1", "ReplicasCorrupted"),
    ("datanode_sync_seconds_sum", "0+21", "DataNodeSlow"),
    ("resourcemanager_active", "0", "NoActiveResourceManager"),
    ("nodemanager_healthy", "0", "NodeManagerUnhealthy"),
    ("resourcemanager_containers", "0", "ApplicationsStuck"),
    ("operator_leading", "0", "NoOperator"),
    ("operator_leading", "_", "NoOperator"),
    ("operator_failing_resources", "1", "OperatorFailing"),
    ("operator_unready_resources{kind='HadoopCluster'}", "1", "ClusterNotReady"),
]
MINUTES = 65


def series(selector: str, values: str) -> Json:
    name, _, labels = selector.rstrip("}").partition("{")
    name = name if re.match("up|process_|howdah_", name) else f"howdah_{name}"
    course = values if "+" in values or values == "_" else f"{values}+0"
    return {"series": f"{name}{{{LABELS},{labels}}}", "values": f"{course}x{MINUTES}"}


def firing(when: str, alerts: list[str]) -> Json:
    samples = [{"labels": f'{{alertname="Howdah{name}"}}', "value": 1} for name in alerts]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {"expr": query, "eval_time": when, "exp_samples": samples}


def scenario(changed: dict[str, str], alerts: list[str]) -> Json:
    # No pod's brief restart may wake anybody. Only a rollback is grave from its first moment.
    at_once = [name for name in alerts if name == "NamespaceRolledBack"]
    return {
        "name": f"{changed}",
        "interval": "1m",
        "input_series": [series(*it) for it in (HEALTHY | changed).items()],
        "promql_expr_test": [firing("30s", at_once), firing(f"{MINUTES}m", alerts)],
    }


def check() -> None:
    alerts = chart.alerts(chart.rule_file())
    tested = {f"Howdah{name}" for *_, names in TROUBLES for name in names.split()}
    expect(tested == set(alerts), f"alerts and troubles differ in {tested ^ set(alerts)}")
    manual = (host.ROOT / "docs/monitoring.md").read_text()
    undocumented = [name for name in alerts if f"`{name}`" not in manual]
    expect(not undocumented, f"docs/monitoring.md lacks {undocumented}")

    tests = [scenario({}, [])]
    tests += [scenario({name: values}, names.split()) for name, values, names in TROUBLES]
    with host.scratch() as scratch:
        (scratch / "rules.yaml").write_text(json.dumps(chart.rule_file()))
        (scratch / "tests.yaml").write_text(
            json.dumps({"rule_files": ["rules.yaml"], "tests": tests})
        )
        prometheus.promtool("check", "rules", "--lint-fatal", scratch / "rules.yaml")
        prometheus.promtool("test", "rules", scratch / "tests.yaml")
    step(f"promtool accepts {len(alerts)} alerts, and each fires on its own trouble alone")

    extra = set(chart.monitoring()) - set(chart.render())
    expect(len(extra) == 4, f"monitoring is off by default, and turning it on adds {extra}")
    enabled = "monitoring.rules.enabled=true"
    fewer = chart.render(enabled, "monitoring.rules.disabled={HowdahSafeMode}")
    left_out = set(alerts) - set(chart.alerts(fewer["PrometheusRule/howdah"]["spec"]))
    expect(left_out == {"HowdahSafeMode"}, f"disabling one alert leaves out {left_out}")
    try:
        chart.render(enabled, "monitoring.rules.disabled={Misspelt}")
    except host.Failure as refusal:
        expect("no alert is named Misspelt" in str(refusal), str(refusal))
    else:
        raise host.Failure("the chart disables an alert that does not exist")
