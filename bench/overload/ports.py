"""A cluster's listening ports, and the protocol of each."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from bench.testbed.howdah import Howdah

Address = tuple[str, int]


class Protocol(Enum):
    RPC = auto()
    GRPC = auto()
    HTTP = auto()
    TRANSFER = auto()


@dataclass(frozen=True)
class Port:
    daemon: str
    protocol: Protocol
    address: Address
    # Whether a user's token opens it, and not only a block's or a container's.
    takes_user_tokens: bool = False


DAEMONS = ["namenode-0", "datanode-0", "resourcemanager-0", "nodemanager-0"]
# `howdah up` gives each daemon these as flags.
OWN_SETTINGS = {
    "howdah.http.port": (Protocol.HTTP, True),
    "mapreduce.shuffle.port": (Protocol.HTTP, False),
    "howdah.namenode.rpc.port": (Protocol.RPC, True),
    "howdah.jobhistory.port": (Protocol.RPC, True),
    "howdah.datanode.ipc.port": (Protocol.RPC, False),
    "howdah.nodemanager.port": (Protocol.RPC, False),
    "howdah.datanode.transfer.port": (Protocol.TRANSFER, False),
}
SITE_SETTINGS = {
    "howdah.namenode.voters": ("namenode-0", Protocol.GRPC),
    "howdah.resourcemanager.control.address": ("resourcemanager-0", Protocol.GRPC),
    "yarn.resourcemanager.address": ("resourcemanager-0", Protocol.RPC),
}


def address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    return host, int(port)


def find(cluster: Howdah) -> list[Port]:
    ports = [
        Port(daemon, protocol, address(cluster.setting(key)), takes_user_tokens=True)
        for key, (daemon, protocol) in SITE_SETTINGS.items()
    ]
    for daemon in DAEMONS:
        words = Path(f"/proc/{cluster.pid(daemon)}/cmdline").read_text().split("\0")
        flags = dict(word[2:].split("=", 1) for word in words if word.startswith("-D"))
        ports += [
            Port(daemon, protocol, (flags["howdah.bind.host"], int(flags[key])), takes_user_tokens)
            for key, (protocol, takes_user_tokens) in OWN_SETTINGS.items()
            if key in flags
        ]
    return ports
