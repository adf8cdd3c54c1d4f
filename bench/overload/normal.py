"""The calls of a normal client, between them on every protocol, and their latency."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from urllib.request import ProxyHandler, build_opener

from bench.overload import ports, rpc
from bench.testbed import host
from bench.testbed.howdah import Howdah

FILE = "/tmp/normal"
CONTENT = "served\n"
PAUSE_SECONDS = 0.01
DIRECT = build_opener(ProxyHandler({}))

Latencies = dict[str, list[float]]


class Client:
    def __init__(self, cluster: Howdah) -> None:
        self.cluster, self.token = cluster, cluster.token()
        local = cluster.folder / "normal"
        local.write_text(CONTENT)
        cluster.run(cluster.tool("dfs", "-put", local, FILE))
        self.namenode = ports.address(cluster.namenode_address("rpc"))
        self.web = cluster.namenode_address("http")
        self.connection = rpc.Connection(self.namenode, self.token)
        self.numbers = itertools.count()

    def time_calls(self, is_over: Callable[[], bool]) -> Latencies:
        status = rpc.call("getFileInfo", FILE.encode())
        calls: dict[str, Callable[[], object]] = {
            "`getFileInfo`": lambda: self.connection.ask(status),
            "`mkdirs`": lambda: self.connection.ask(rpc.mkdirs(f"/tmp/{next(self.numbers)}")),
            "Connect, prove a token and call": lambda: self._call_afresh(status),
            "WebHDFS `OPEN`": self._open,
            "`howdah dfs -cat`": lambda: self.cluster.run(self.cluster.tool("dfs", "-cat", FILE)),
            "`howdah yarn node -list`": lambda: self.cluster.run(
                self.cluster.tool("yarn", "node", "-list")
            ),
        }
        latencies: Latencies = defaultdict(list)
        while not is_over():
            for name, call in calls.items():
                time.sleep(PAUSE_SECONDS)
                started = time.perf_counter()
                call()
                latencies[name].append(time.perf_counter() - started)
        return latencies

    def _call_afresh(self, request: bytes) -> None:
        with closing(rpc.Connection(self.namenode, self.token)) as connection:
            connection.ask(request)

    def _open(self) -> None:
        url = f"http://{self.web}/webhdfs/v1{FILE}?op=OPEN&delegation={self.token}"
        with DIRECT.open(url, timeout=60) as reply:
            host.expect(reply.read().decode() == CONTENT, "WebHDFS gave other bytes")
