"""Reads `/jmx`, and compares Howdah's beans with those of Apache's daemons."""

import json
import re
from contextlib import suppress
from urllib.parse import urlencode

from bench.testbed import hadoop, host
from bench.testbed.apache import Apache
from bench.testbed.cluster import Shape
from bench.testbed.host import expect
from bench.testbed.howdah import Howdah
from bench.testbed.suite import step

from .chart import Json
from .prometheus import Address

# These end in a node's id or address.
OWN_SUFFIX = re.compile(r"(?<=FSDatasetState-).*|(?<=DataNodeActivity-).*")


def page(address: Address, **parameters: str) -> str | None:
    return host.http_get(address[1], f"/jmx?{urlencode(parameters)}", address[0])


def beans(address: Address, **parameters: str) -> list[Json]:
    text = page(address, **parameters)
    if text is None:
        raise host.Failure(f"{address} does not answer /jmx with {list(parameters)}")
    return list(json.loads(text)["beans"])


def bean(address: Address, service: str, name: str, token: str = "") -> Json:
    credential = {"delegation": token} if token else {}
    [found] = beans(address, qry=f"Hadoop:service={service},name={name}", **credential)
    return found


def shape(value: Json, path: str) -> set[str]:
    """Each attribute with its type. The rows of a table in a string count as one."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            table = json.loads(value)
            rows = table.values() if isinstance(table, dict) else table
            kind = f"{path}: {type(table).__name__} in a string"
            return {kind}.union(*(shape(row, f"{path}[]") for row in rows))
    if isinstance(value, dict):
        return set[str]().union(*(shape(each, f"{path}.{key}") for key, each in value.items()))
    return {f"{path}: {type(value).__name__}"}


def shapes(address: Address) -> set[str]:
    found = set[str]()
    for each in beans(address, qry="Hadoop:*"):
        name = OWN_SUFFIX.sub("", each["name"])
        found |= shape(each, name) | {f"{name} is a {OWN_SUFFIX.sub('', each['modelerType'])}"}
    return found


def parse_address(text: str) -> Address:
    name, port = text.rsplit(":", 1)
    return name, int(port)


def apache_addresses(apache: Apache) -> dict[str, Address]:
    namenode = parse_address(apache.namenode_address("http"))
    manager = parse_address(apache.setting("yarn.resourcemanager.webapp.address"))
    [(name, datanode)] = json.loads(bean(namenode, "NameNode", "NameNodeInfo")["LiveNodes"]).items()
    [node] = json.loads(bean(manager, "ResourceManager", "RMNMInfo")["LiveNodeManagers"])
    return {
        "namenode": namenode,
        # It listens on its host name, which is not the address that the NameNode sees.
        "datanode": (parse_address(name)[0], parse_address(datanode["infoAddr"])[1]),
        "resourcemanager": manager,
        "nodemanager": parse_address(node["NodeHTTPAddress"]),
    }


def like_apache() -> None:
    """This moves the process into a private network, so it is the last case."""
    patterns = ["name=FSNamesystem*,*", "name=NameNodeStatus,service=Name?ode", "service=NameNode"]

    def answers(namenode: Address) -> Json:
        chosen = [
            sorted(it["name"] for it in beans(namenode, qry=f"Hadoop:{pattern}"))
            for pattern in patterns
        ]
        state = page(namenode, get="Hadoop:service=NameNode,name=NameNodeStatus::State")
        return [chosen, state, page(namenode, qry="Hadoop:name=Nothing")]

    hadoop.home()
    with host.scratch() as scratch:
        with Apache(scratch / "apache", Shape(workers=1), yarn=True) as apache:
            addresses = apache_addresses(apache)
            theirs = {role: shapes(address) for role, address in addresses.items()}
            expected = answers(addresses["namenode"])
        with Howdah(scratch / "howdah", Shape(workers=1), auth="simple") as cluster:
            for role, known in theirs.items():
                ours = shapes(cluster.http_address(f"{role}-0"))
                expect(len(ours) > 10, f"the {role} has only {ours}")
                expect(ours <= known, f"Apache's {role} lacks {sorted(ours - known)}")
                step(f"Apache's {role} has all {len(ours)} names and types of ours")
            actual = answers(cluster.http_address("namenode-0"))
            expect(actual == expected, f"Apache answers {expected},\nand Howdah {actual}")
