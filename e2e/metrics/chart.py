"""What the operator's chart installs for monitoring, as Helm renders it."""

import functools
import json
from pathlib import Path
from typing import Any

from bench.testbed import host

HERE = Path(__file__).parent
OPTIONS = ("podMonitor", "rules", "dashboard")
TO_JSON = "import json, sys, yaml; print(json.dumps(list(yaml.safe_load_all(open(sys.argv[1])))))"

Json = Any


def render(*values: str) -> dict[str, Json]:
    """The chart's objects by `KIND/NAME`."""
    helm: host.Command = [host.ROOT / "e2e/kube-lab/kube-lab", "tool", "helm"]
    settings = [f"--set={value}" for value in values]
    text = host.run([*helm, "template", host.ROOT / "charts/howdah-operator", *settings]).stdout
    with host.scratch() as scratch:
        (scratch / "chart.yaml").write_text(text)
        python = host.python("metrics-python", HERE / "requirements.txt")
        objects = json.loads(host.run([python, "-c", TO_JSON, scratch / "chart.yaml"]).stdout)
    return {f"{it['kind']}/{it['metadata']['name']}": it for it in objects if it}


@functools.cache
def monitoring() -> dict[str, Json]:
    return render(*(f"monitoring.{option}.enabled=true" for option in OPTIONS))


def rule_file() -> Json:
    return monitoring()["PrometheusRule/howdah"]["spec"]


def alerts(rules: Json) -> dict[str, Json]:
    return {rule["alert"]: rule for group in rules["groups"] for rule in group["rules"]}


def dashboard() -> Json:
    return json.loads(monitoring()["ConfigMap/howdah-dashboard"]["data"]["howdah.json"])


def relabelings(monitor: str, port: str) -> list[Json]:
    """What the Prometheus Operator makes of those of a PodMonitor's endpoint."""
    endpoints = monitoring()[f"PodMonitor/{monitor}"]["spec"]["podMetricsEndpoints"]
    [steps] = [endpoint["relabelings"] for endpoint in endpoints if endpoint["port"] == port]
    names = {"sourceLabels": "source_labels", "targetLabel": "target_label"}
    return [{names.get(key, key): value for key, value in step.items()} for step in steps]
