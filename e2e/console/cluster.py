"""Signing in, the cluster's health, and what holds for every page."""

import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from playwright.sync_api import expect

from bench.testbed import host
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah

from . import files, jobs
from .stage import MARKUP, QUOTES, Stage, same


def sign_in(stage: Stage) -> None:
    link = stage.link("--user", "alice")
    with stage.tab(link) as tab:
        expect(tab.page.locator(".user")).to_contain_text("alice")
        same(tab.page.url, f"{tab.url}#/")
        tab.page.reload()
        second = tab.page.context.new_page()
        second.goto(tab.url)
        expect(second.locator(".user")).to_contain_text("alice")
        second.close()
        tab.go("snapshots")
        tab.press("Sign out", tab.page.locator("aside"))
        tab.shows("Sign in to Howdah")
        tab.snap("sign-in")
        listed = stage.howdah("token", "list", "--user", "alice")
        host.expect("howdah console" not in listed, f"the link's token is left:\n{listed}")

        with tab.refused("403"):
            tab.main.get_by_label("Token").fill("nonsense")
            tab.press("Sign in")
            tab.shows("the token is malformed")
        token = stage.cluster.token("bob")
        tab.main.get_by_label("Token").fill(token)
        tab.press("Sign in")
        tab.shows("An administrator sees more")
        tab.go("nodes")
        tab.shows("Only an administrator sees the DataNodes", "127.0.0.10")
        expect(tab.main.get_by_role("meter", name="Disk")).to_have_count(0)
        tab.press("Sign out", tab.page.locator("aside"))
        tab.shows("Sign in to Howdah")
        session = f"{tab.url}api/session"
        bearer = {"Authorization": f"Bearer {token}"}
        same(tab.page.request.get(session, headers=bearer).json()["user"], "bob")
        same(tab.page.request.get(session).status, 401)
        policy = tab.page.request.get(tab.url).headers["content-security-policy"]
        host.expect("default-src 'none'" in policy and "unsafe" not in policy, policy)


def keyboard(stage: Stage) -> None:
    stage.put("/keys/a", {"first": b"", "second": b"the second file"})
    with stage.tab() as tab:
        keys, title = tab.page.keyboard, tab.main.locator("h1")
        keys.type("gf")
        expect(title).to_have_text("Files")
        keys.type("/keys")
        expect(tab.main.locator(".row-link").first).to_have_text("keys")
        for expected in ("keys", "a"):
            keys.press("ArrowDown" if expected == "keys" else "j")
            keys.press("Enter")
            expect(title).to_have_text(expected)
        for key in ("j", "ArrowDown", "Enter"):
            keys.press(key)
        tab.shows("the second file")
        keys.press("Backspace")
        expect(title).to_have_text("a")
        keys.type("nmade\n")
        expect(tab.link("made")).to_be_visible()
        keys.press("?")
        expect(tab.dialog).to_contain_text("Go to Jobs")
        tab.snap("shortcuts")
        keys.press("Escape")

        body = tab.page.locator("body")
        expect(body).to_have_css("background-color", "rgb(246, 246, 243)")
        keys.press("t")
        tab.page.reload()
        expect(body).to_have_css("background-color", "rgb(15, 19, 21)")
        expect(title).to_have_text("a")
        keys.press("t")
        expect(body).to_have_css("background-color", "rgb(246, 246, 243)")
        tab.page.emulate_media(color_scheme="dark")
        expect(body).to_have_css("background-color", "rgb(15, 19, 21)")
        tab.page.set_viewport_size({"width": 420, "height": 760})
        tab.snap("narrow")


def row_keys(stage: Stage) -> None:
    """A key acts on the row that has the focus, and not on the folder around it."""
    stage.put("/rows", {"a": b"", "b": b"the second file", "c": b""})
    stage.howdah("dfsadmin", "-allowSnapshot", "/rows")
    with stage.tab() as tab:
        keys, rows = tab.page.keyboard, tab.main.locator(".row-link")
        tab.go("files", path="/rows")
        keys.type("jj")
        with tab.page.expect_download() as download:
            keys.press("d")
        same(download.value.path().read_bytes(), b"the second file")
        keys.type("rb2\n")
        expect(rows).to_have_text(["a", "b2", "c"])
        expect(tab.link("b2")).to_be_focused()
        keys.press("Delete")
        expect(tab.dialog).to_contain_text("/rows/b2 goes to your trash")
        for key in ("Space", "Tab", "Tab", "Enter"):
            keys.press(key)
        expect(rows).to_have_text(["a", "c"])
        expect(tab.link("c")).to_be_focused()
        same(stage.names("/rows"), ["a", "c"])

        stage.cluster.shell("-createSnapshot", "/rows", "then")
        tab.go("files", path="/rows", tab="snapshots")
        keys.press("j")
        keys.press("Delete")
        expect(tab.dialog).to_contain_text("Delete the snapshot?")


@contextmanager
def frozen(cluster: Howdah, daemon: str) -> Iterator[None]:
    pid = cluster.pid(daemon)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def health(stage: Stage) -> None:
    stage.put("/health", {"file": b"three replicas"})
    with stage.tab() as tab:
        tab.shows("The cluster is healthy", "3 of 3", "active", "standby", "witness")
        with frozen(stage.cluster, "datanode-1"):
            finding = tab.main.locator(".findings li").filter(has_text="Not answering")
            expect(finding).to_contain_text("127.0.0.11")
            expect(finding).to_contain_text("Clients use the other replicas")
            tab.shows("The cluster is degraded")
            tab.snap("overview-degraded")
            tab.go("nodes")
            rack = tab.main.locator(".rack").filter(has_text="/rack-1")
            expect(rack.locator(".node.warning, .node.critical")).to_contain_text("127.0.0.11")
            expect(tab.main.get_by_role("meter", name="Disk")).to_have_count(3)
            tab.snap("racks-degraded")
        tab.go("")
        tab.shows("The cluster is healthy")


def maintenance(stage: Stage) -> None:
    """A node that has leave to be away is no less away."""
    with stage.tab() as tab:
        stage.howdah("dfsadmin", "-enterMaintenance", "-wait", "127.0.0.12")
        try:
            with frozen(stage.cluster, "datanode-2"):
                tab.go("nodes")
                tab.shows("in maintenance")
                tab.go("")
                expect(tab.main.locator(".tile").filter(has_text="Live")).to_contain_text("2 of 3")
        finally:
            stage.howdah("dfsadmin", "-recommission", "127.0.0.12")
        tab.shows("The cluster is healthy", "3 of 3")


def failover(stage: Stage) -> None:
    """A standby's address is enough, before and after it takes over."""
    is_first_active = "active" in stage.howdah("haadmin", "-getServiceState", "nn0")
    active, standby = (0, 1) if is_first_active else (1, 0)
    address = stage.cluster.setting(f"dfs.namenode.http-address.howdah.nn{standby}")
    stage.cluster.shell("-mkdir", "/before", "/after")
    with stage.tab(stage.link("--url", f"http://{address}")) as tab:
        files.round_trip(stage, tab, "/before")
        with frozen(stage.cluster, f"namenode-{active}"), tab.refused("503"):
            tab.go("")
            tab.shows(f"Voter {active} does not answer", "unreachable")
            files.round_trip(stage, tab, "/after")


def no_quorum(stage: Stage) -> None:
    with stage.tab() as tab, tab.refused("503"):
        with frozen(stage.cluster, "namenode-1"), frozen(stage.cluster, "namenode-2"):
            tab.shows("The cluster needs attention", "No NameNode is active")
            tab.snap("overview-down")
        tab.shows("The cluster is healthy")
        tab.go("snapshots")


def announcement(stage: Stage) -> None:
    """`howdah up` prints an address that holds no secret."""
    cluster = Howdah(stage.scratch / "plain", Shape())
    cluster.spawn("up", cluster.tool("up", "--dir", cluster.folder, "--datanodes=1"))
    try:
        log, pattern = cluster.folder / "up.log", r"console is at (\S+); `howdah console`"
        host.wait_until("it is printed", lambda: re.search(pattern, log.read_text()))
        with stage.tab(re.findall(pattern, log.read_text())[0]) as tab:
            tab.shows("Sign in to Howdah")
            tab.page.goto(tab.url.removesuffix("console/"))
            same(tab.page.url, tab.url)
    finally:
        cluster.kill()


def tour(stage: Stage, cluster: Howdah, scheme: str) -> None:
    """Each kind of call that the console makes, on a cluster of another kind."""
    with cluster:
        stage = replace(stage, cluster=cluster)
        jobs.submit(stage, QUOTES, "/tour", "true")
        with stage.tab() as tab:
            host.expect(tab.url.startswith(scheme), f"the link is to {tab.url}")
            tab.shows("1 of 1", "There is one NameNode")
            files.round_trip(stage, tab, "/tour")
            tab.go("open")
            expect(tab.main.locator(".card")).to_be_visible()
            jobs.open_job(tab, QUOTES)
            expect(tab.main.locator("h1")).to_contain_text("succeeded")
            jobs.expect_logs(tab)
            if cluster.auth == "simple":
                tab.press("Sign out", tab.page.locator("aside"))
                tab.main.get_by_label("User name").fill(MARKUP.split()[0])
                tab.press("Sign in")
                expect(tab.page.locator(".user")).to_contain_text(MARKUP.split()[0])
                tab.shows("Overview")
                with tab.refused("403"):
                    tab.go("files", path="/tour")
                    tab.press("New folder")
                    tab.page.keyboard.type("new\n")
                    expect(tab.dialog).to_contain_text("Permission denied")


SETTINGS = {
    "yarn.scheduler.capacity.root.queues": "default,etl",
    "yarn.scheduler.capacity.root.etl.capacity": "60",
    "yarn.scheduler.capacity.root.etl.maximum-capacity": "80",
    "yarn.nodemanager.resource.cpu-vcores": "2",
    # Or else the health would depend on how full this machine's disk is.
    "howdah.datanode.capacity": "2g",
}


def simple(stage: Stage) -> None:
    cluster = Howdah(stage.scratch / "simple", Shape(workers=1), auth="simple", settings=SETTINGS)
    tour(stage, cluster, "http://")


def encrypted(stage: Stage) -> None:
    settings = {**SETTINGS, "howdah.security.encryption": "true"}
    tour(stage, Howdah(stage.scratch / "tls", Shape(workers=1), settings=settings), "https://")


CASES = [
    sign_in,
    keyboard,
    row_keys,
    health,
    maintenance,
    failover,
    no_quorum,
    announcement,
    simple,
    encrypted,
]
