"""Apache's YARN and history clients find their token, and are kept out without one."""

import socket

from bench.testbed import hadoop, host
from bench.testbed.cluster import Shape
from bench.testbed.host import Argument, Command, expect
from bench.testbed.howdah import Howdah

ADDRESS = "yarn.resourcemanager.address"


def failing(command: Command) -> Command:
    return ["sh", "-c", '! "$@" 2>&1', "sh", *command]


def resourcemanager_and_history() -> None:
    with host.scratch() as scratch, Howdah(scratch / "cluster", Shape(workers=1)) as cluster:

        def as_user(user: str, tool: str, *arguments: Argument) -> Command:
            token = f"{hadoop.TOKEN_FILE}={cluster.token_file(user)}"
            return ["env", token, *hadoop.tool(cluster.conf_dir, tool, *arguments)]

        nodes = hadoop.tool(cluster.conf_dir, "node", "-list")
        refusal = cluster.run(failing(["env", "-u", hadoop.TOKEN_FILE, *nodes])).stdout
        expect("AccessControlException" in refusal, refusal)

        ann = ["env", f"{hadoop.TOKEN_FILE}={cluster.token_file('ann')}"]
        cluster.run([*ann, *cluster.tool("example", "pi", 1, 10)])
        listed = cluster.run(cluster.tool("job", "-list", "all")).stdout
        job = next(word for word in listed.split() if word.startswith("job_"))
        status = cluster.run(as_user("ann", "job", "-status", job)).stdout
        expect("Map input records" in status, status)
        asking = as_user("bob", "job", "-status", job)
        hidden = cluster.run(["sh", "-c", '"$@" 2>&1; :', "sh", *asking]).stdout
        expect(job in hidden and "Map input" not in hidden, hidden)


def two_resourcemanagers_by_name() -> None:
    """As on Kubernetes: host names, and a standby that refuses connections."""
    with (
        host.scratch() as scratch,
        Howdah(scratch / "cluster", Shape(workers=1)) as cluster,
        socket.socket() as standby,
    ):
        standby.bind(("127.0.0.1", 0))
        ports = [standby.getsockname()[1], cluster.setting(ADDRESS).rpartition(":")[2]]
        addresses = {f"{ADDRESS}.rm{n}": f"localhost:{port}" for n, port in enumerate(ports)}
        settings = {
            ADDRESS: ",".join(addresses.values()),
            "yarn.resourcemanager.ha.enabled": "true",
            "yarn.resourcemanager.ha.rm-ids": "rm0,rm1",
            "hadoop.security.token.service.use_ip": "false",
            **addresses,
        }
        properties = "".join(
            f"<property><name>{key}</name><value>{value}</value></property>"
            for key, value in settings.items()
        )
        for name in ("core", "yarn"):
            site = cluster.conf_dir / f"{name}-site.xml"
            end = "</configuration>"
            site.write_text(site.read_text().replace(end, properties + end))
        token = f"{hadoop.TOKEN_FILE}={cluster.token_file('ann')}"
        nodes = cluster.run(["env", token, *hadoop.tool(cluster.conf_dir, "node", "-list")]).stdout
        expect("Total Nodes:1" in nodes, nodes)


CASES = [resourcemanager_and_history, two_resourcemanagers_by_name]
