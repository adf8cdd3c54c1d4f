"""The real operator, on a stand-in for the API server that has just enough for it to lead.

It lists one Ready cluster, which is gone when the operator looks closer, so each pass succeeds.
`e2e/smoke` reads the metrics of an operator that does real work.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench.testbed import host
from bench.testbed.howdah import binary

from .chart import Json

VERSION_FIELDS = (
    "major minor gitVersion gitCommit gitTreeState buildDate goVersion compiler platform"
)
CLUSTER = {
    "apiVersion": "howdah.dev/v1alpha1",
    "kind": "HadoopCluster",
    "metadata": {"name": "lake", "namespace": "data", "resourceVersion": "1"},
    "status": {"conditions": [{"type": "Ready", "status": "True"}]},
}
CHANGE_SECONDS = 2


class ApiServer(BaseHTTPRequestHandler):
    stopping = threading.Event()

    def do_GET(self) -> None:
        path = self.path.split("?")[0]
        is_clusters = path.endswith("/hadoopclusters")
        if path == "/version":
            self.reply(200, dict.fromkeys(VERSION_FIELDS.split(), "1"))
        elif "/namespaces/" in path:
            self.reply(404, {"status": "Failure", "reason": "NotFound", "code": 404})
        elif "watch=true" in self.path:
            self.watch([{"type": "MODIFIED", "object": CLUSTER}] if is_clusters else [])
        else:
            items = [CLUSTER] if is_clusters else []
            self.reply(200, {"metadata": {"resourceVersion": "1"}, "items": items})

    def do_POST(self) -> None:
        """Grants the Lease, each time anew."""
        self.reply(201, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def reply(self, status: int, body: Json) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def watch(self, changes: list[Json]) -> None:
        self.send_response(200)
        self.end_headers()
        try:
            while not self.stopping.wait(CHANGE_SECONDS):
                self.wfile.write("".join(f"{json.dumps(it)}\n" for it in changes).encode())
        except ConnectionError:
            return

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def running(folder: Path) -> Iterator[tuple[str, int]]:
    """Gives the address of its probes and metrics."""
    ApiServer.stopping.clear()
    with ThreadingHTTPServer(("127.0.0.1", 0), ApiServer) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            kubeconfig = {
                "clusters": [{"name": "mock", "cluster": {"server": url}}],
                "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
                "current-context": "mock",
            }
            (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
            [port] = host.free_ports(1)
            environment = {
                "KUBECONFIG": str(folder / "kubeconfig"),
                "HOWDAH_IMAGE": "howdah",
                "HOWDAH_OPERATOR_HTTP": f"127.0.0.1:{port}",
            }
            with host.background([binary(), "operator"], environment, timeout=900) as operator:

                def is_ready() -> bool:
                    if not operator.is_running():
                        operator.finish()
                    return host.http_get(port, "/readyz") is not None

                host.wait_until("the operator is ready", is_ready, period=0.2)
                yield "127.0.0.1", port
        finally:
            ApiServer.stopping.set()
            server.shutdown()
