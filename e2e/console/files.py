"""The file browser."""

import bz2
import gzip
import io
import random
import re
import struct
import time
import zlib
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import fastavro
from playwright.sync_api import expect

from bench.overload import rpc
from bench.testbed import host
from bench.testbed.cluster import Shape
from bench.testbed.howdah import Howdah
from bench.testbed.suite import step

from .stage import MARKUP, NAMES, QUOTES, SCRIPTS, Stage, Tab, same

BATCH = 1000
# Ten times the usual, for a machine that is busy.
SLOWEST_STEP_SECONDS = 3


def browse(stage: Stage) -> None:
    stage.put("/browse", {name: name.encode() for name in [*NAMES, "evil\u202etxt.exe", " a  b"]})
    with stage.tab() as tab:
        tab.go("files", path="/browse")
        tab.shows("evil\u2039U+202E\u203atxt.exe")
        same(tab.link("a b").locator("bdi").inner_text(), " a  b")
        for name in NAMES:
            tab.link(name).click()
            expect(tab.main.locator("h1")).to_have_text(name)
            expect(tab.main.locator("pre")).to_have_text(name)
            tab.link("browse").click()
        tab.press("New folder")
        tab.answer("Create", "new")
        expect(tab.link("new")).to_be_visible()
        tab.snap("files")
        # "it's" is the last name before "iu", and other scripts come before all of ASCII.
        for typed, first in {"iu": "new", "it": QUOTES, SCRIPTS[0]: SCRIPTS}.items():
            tab.main.get_by_label("Jump to a name").fill(typed)
            expect(tab.main.locator(".row-link").first).to_have_text(first)
        tab.link("new").click()
        tab.shows("This folder is empty")
        tab.press("Rename")
        tab.snap("rename")
        tab.answer("Rename", f"{QUOTES} too")
        expect(tab.main.locator("h1")).to_have_text(f"{QUOTES} too")
        host.expect(f"{QUOTES} too" in stage.names("/browse"), "the folder was not renamed")
        with tab.refused("404"):
            tab.go("files", path=f"/nowhere/{MARKUP}")
            tab.shows(f"File does not exist: /nowhere/{MARKUP}")
        tab.go("files", path="/browse/../../../session")
        tab.shows("A path cannot have . or .. in it")


def sequence_file(records: dict[str, str]) -> bytes:
    """Of short texts, with each value compressed."""

    def text(value: str) -> bytes:
        return bytes([len(value.encode())]) + value.encode()

    classes = text("org.apache.hadoop.io.Text") * 2
    codec = text("org.apache.hadoop.io.compress.DefaultCodec")
    file = b"SEQ\x06" + classes + b"\x01\x00" + codec + bytes(4) + b"0123456789abcdef"
    for name, content in records.items():
        key, value = text(name), zlib.compress(text(content))
        file += struct.pack(">II", len(key) + len(value), len(key)) + key + value
    return file


def avro_file() -> bytes:
    fields = [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}]
    records = [{"id": 2**62 + index, "note": name} for index, name in enumerate(NAMES, 1)]
    file = io.BytesIO()
    fastavro.writer(file, {"type": "record", "name": "R", "fields": fields}, records, "deflate")
    return file.getvalue()


def previews(stage: Stage) -> None:
    table = f'city,note,people\r\nOslo,"a, ""b""\nc",709037\n{SCRIPTS},{MARKUP},3\n'.encode()
    files = {
        "table.csv": table,
        "table.csv.gz": gzip.compress(table),
        "excel.csv": '\ufeff"a,b",c\n1,2\n'.encode(),
        "words.tsv": b'a,b,c\tcount\n"Oh,\t1\nno"\t2\n',
        "page.html.bz2": bz2.compress(MARKUP.encode()),
        "pairs": sequence_file({MARKUP: QUOTES, "key": SCRIPTS}),
        "events.avro": avro_file(),
        "noise": bytes(range(256)) * 100,
        "endless.gz": gzip.compress(b"line\n" * (1 << 22)) * 200,
        "damaged.gz": gzip.compress(b"text\n" * 1000)[:-30],
    }
    stage.put("/previews", files)
    with stage.tab() as tab:
        cells = tab.main.locator("td.cell")
        for name in ("table.csv", "table.csv.gz"):
            tab.go("files", path=f"/previews/{name}")
            expect(cells).to_have_text(["Oslo", 'a, "b"\nc', "709037", SCRIPTS, MARKUP, "3"])
        tab.snap("preview-csv")
        tab.press("Show as text")
        expect(tab.main.locator("pre")).to_contain_text("city,note,people")
        tab.go("files", path="/previews/excel.csv")
        expect(tab.main.locator("th.cell")).to_have_text(["a,b", "c"])
        tab.go("files", path="/previews/words.tsv")
        expect(cells).to_have_text(['"Oh,', "1", 'no"', "2"])
        tab.go("files", path="/previews/page.html.bz2")
        expect(tab.main.locator("pre")).to_have_text(MARKUP)
        tab.go("files", path="/previews/pairs")
        expect(cells).to_have_text([MARKUP, QUOTES, "key", SCRIPTS])
        tab.go("files", path="/previews/events.avro")
        pairs = enumerate(NAMES, 1)
        expect(cells).to_have_text([cell for n, name in pairs for cell in (str(2**62 + n), name)])
        tab.snap("preview-avro")
        tab.go("files", path="/previews/noise")
        tab.shows("00000040  40 41 42", "@ABC")
        tab.snap("preview-binary")
        tab.go("files", path="/previews/endless.gz")
        tab.shows("Only the start is shown")
        same(len(tab.main.locator("pre").inner_text()), (128 << 10) // 5 * 5)
        tab.go("files", path="/previews/damaged.gz")
        tab.shows("cannot be shown")


def upload(stage: Stage, tab: Tab, name: str, content: bytes) -> None:
    (stage.scratch / name).write_bytes(content)
    with tab.page.expect_file_chooser() as chooser:
        tab.press("Upload")
    chooser.value.set_files(stage.scratch / name)


def expect_download(tab: Tab, name: str, content: bytes) -> str:
    """Returns the name that the browser would save it under."""
    with tab.page.expect_download() as download:
        tab.press(f"Download {name}")
    host.expect(download.value.path().read_bytes() == content, f"{name} came back changed")
    return str(download.value.suggested_filename)


def round_trip(stage: Stage, tab: Tab, folder: str) -> None:
    tab.go("files", path=folder)
    upload(stage, tab, SCRIPTS, QUOTES.encode())
    same(expect_download(tab, SCRIPTS, QUOTES.encode()), SCRIPTS)


def transfers(stage: Stage) -> None:
    stage.cluster.shell("-mkdir", "/transfers")
    page = b"<script>alert(3)</script>"
    files = {f"{MARKUP}.html": page, QUOTES: random.Random(1).randbytes(20 << 20), "none": b""}
    with stage.tab() as tab:
        round_trip(stage, tab, "/transfers")
        for name, content in files.items():
            upload(stage, tab, name, content)
            expect_download(tab, name, content)
        upload(stage, tab, "none", b"kept out")
        tab.snap("upload")
        tab.answer("Cancel")
        upload(stage, tab, "none", b"some")
        tab.answer("Replace")
        expect(tab.row("none")).to_contain_text("4 B")
        same(stage.cluster.shell("-cat", "/transfers/none"), "some")
        dragged = tab.page.evaluate_handle("""() => {
            const transfer = new DataTransfer();
            transfer.items.add(new File(["12345"], "dropped"));
            return transfer;
        }""")
        tab.main.locator(".card").dispatch_event("drop", {"dataTransfer": dragged})
        expect(tab.row("dropped")).to_contain_text("5 B")
        same(set(stage.names("/transfers")), {*files, SCRIPTS, "dropped"})

        saved: set[str] = set()
        tab.page.on("download", lambda download: saved.add(download.suggested_filename))
        both = tab.main.get_by_role("button", name=re.compile("^Download (none|dropped)$"))
        with tab.page.expect_download(lambda _: len(saved) == 2):
            both.evaluate_all("buttons => buttons.forEach(button => button.click())")

        stage.put("/transfers", {"page.html": page})
        token = stage.cluster.token()
        for reply in (
            tab.page.request.post(f"{tab.url}download/transfers/page.html", form={"token": token}),
            tab.page.request.get(
                f"{tab.url}api/webhdfs/v1/transfers/page.html?op=OPEN&delegation={token}"
            ),
        ):
            kind = [reply.headers[name] for name in ("content-type", "x-content-type-options")]
            same([reply.body(), *kind], [page, "application/octet-stream", "nosniff"])
        same(tab.page.request.post(f"{tab.url}download/transfers/page.html").status, 401)


def permissions(stage: Stage) -> None:
    path = f"/rights/{MARKUP}"
    stage.put("/rights", {MARKUP: b"the secret"})
    with stage.tab() as owner, stage.tab(stage.link("--user", "bob")) as bob:
        owner.go("files", path=path, tab="permissions")
        owner.main.get_by_label("Others may read").uncheck()
        expect(owner.main.get_by_label("In octal")).to_have_value("640")
        owner.press("Save the mode")
        owner.shows("-rw-r-----")
        owner.main.get_by_label("User", exact=True).fill("alice")
        owner.press("Save the owner")
        expect(owner.main.locator(".facts")).to_contain_text("alice")
        same(stage.cluster.shell("-stat", "%a %u", path), "640 alice\n")

        with bob.refused("403"):
            bob.go("files", path=path)
            bob.shows("Permission denied")
            bob.snap("denied")
            bob.press("Download")
            expect(bob.page.locator("#toasts")).to_contain_text("Permission denied")
            bob.press("Remove")
            bob.press("Remove", bob.dialog)
            expect(bob.dialog).to_contain_text("Permission denied")
            bob.answer("Cancel")
            bob.go("files", path="/rights")
            upload(stage, bob, "unwanted", b"")
            expect(bob.page.locator("#uploads")).to_contain_text("Permission denied")

        entries = owner.main.get_by_label("Entries")
        entries.fill(entries.input_value() + "\nuser:bob:r--")
        owner.press("Save the list")
        owner.shows("-rw-r-----+")
        owner.snap("permissions")
        bob.go("files", path=path)
        bob.shows("the secret")


def blocks(stage: Stage) -> None:
    stage.put("/blocks", {SCRIPTS: bytes(5 << 19)}, "-D", "dfs.blocksize=1m")
    with stage.tab() as tab:
        tab.go("files", path=f"/blocks/{SCRIPTS}")
        tab.link("Blocks").click()
        expect(tab.row("blk_")).to_have_count(3)
        expect(tab.row("1,048,576")).to_have_count(1)
        for worker in range(3):
            expect(tab.row("512 KiB")).to_contain_text(f"127.0.0.1{worker}/rack-{worker}")
        tab.snap("blocks")
        tab.press("Change the replication")
        tab.answer("Change", "2")
        expect(tab.row("512 KiB")).to_contain_text("of 2")


def snapshots(stage: Stage) -> None:
    folder = f"/snapshots/{SCRIPTS}"
    stage.put(folder, {QUOTES: b"as it was"})
    with stage.tab() as tab:
        tab.go("files", path=folder, tab="snapshots")
        tab.press("Allow snapshots")
        tab.press("Take a snapshot")
        tab.answer("Take it", MARKUP)
        expect(tab.link(MARKUP)).to_be_visible()
        tab.snap("folder-snapshots")
        stage.cluster.shell("-rm", "-skipTrash", f"{folder}/{QUOTES}")
        tab.press("Changes since")
        expect(tab.dialog.locator("tr").filter(has_text=QUOTES)).to_contain_text("removed")
        tab.snap("snapshot-changes")
        tab.answer("Close")
        tab.link(MARKUP).click()
        tab.link(QUOTES).click()
        tab.shows("as it was")
        tab.link(".snapshot").click()
        expect(tab.row(MARKUP)).to_be_visible()
        expect(tab.main.locator(".facts")).to_have_count(0)
        tab.go("snapshots")
        tab.snap("snapshots")
        tab.link(folder).click()
        tab.press(f"Delete {MARKUP}")
        tab.answer("Delete")
        tab.shows("There is no snapshot yet")


def trash(stage: Stage) -> None:
    stage.put(f"/litter/{SCRIPTS}", {"inner": b"inside"})
    stage.put("/litter", {MARKUP: b"wanted", QUOTES: b"unwanted"})
    with stage.tab() as tab:
        for name in NAMES:
            tab.go("files", path=f"/litter/{name}")
            tab.press("Remove")
            tab.answer("Remove")
            expect(tab.main.locator("h1")).to_have_text("litter")
        same(stage.names("/litter"), [])
        tab.go("trash")
        tab.snap("trash")
        for name in (MARKUP, SCRIPTS):
            tab.press("Restore", tab.row(name))
            tab.answer("Restore")
            expect(tab.row(name)).to_have_count(0)
        tab.press(f"Delete /litter/{QUOTES} for good")
        tab.answer("Delete")
        tab.shows("The trash is empty")
        restored = [f"/litter/{MARKUP}", f"/litter/{SCRIPTS}/inner"]
        same(stage.cluster.shell("-cat", *restored), "wantedinside")


def open_files(stage: Stage) -> None:
    stage.cluster.shell("-mkdir", "/open")
    append = stage.cluster.tool("dfs", "-appendToFile", "-", f"/open/{MARKUP}")
    with stage.tab() as tab, stage.cluster.background(append) as writer:
        tab.go("open")
        writer.send(b"a line\n")
        expect(tab.row(MARKUP)).to_contain_text("write")
        tab.snap("open-files")
        writer.finish()
        expect(tab.row(MARKUP)).to_have_count(0)


def fill_large_folder(cluster: Howdah, count: int) -> None:
    """With folders, which take one call each. Calls that are sent together share a commit."""
    ip, port = cluster.namenode_address("rpc").rsplit(":", 1)
    with closing(rpc.Connection((ip, int(port)), cluster.token())) as connection:
        for start in range(0, count, BATCH):
            batch = range(start, min(start + BATCH, count))
            connection.socket.sendall(b"".join(rpc.mkdirs(f"/large/{it:07}") for it in batch))
            for _ in batch:
                connection.reply()


def large_folder(stage: Stage) -> None:
    with Howdah(stage.scratch / "large", Shape(workers=1)) as cluster:
        fill_large_folder(cluster, stage.entries)
        page_through(replace(stage, cluster=cluster), stage.entries)


def page_through(stage: Stage, count: int) -> None:
    with stage.tab() as tab:
        first = tab.main.locator(".row-link").first
        urls: list[str] = []
        tab.page.on("request", lambda request: urls.append(request.url))
        times = [time.monotonic()]

        def begins_at(index: int) -> None:
            expect(first).to_have_text(f"{index:07}")
            times.append(time.monotonic())

        tab.go("files", path="/large")
        begins_at(0)
        tab.press("Next")
        begins_at(100)
        tab.press("Previous")
        begins_at(0)
        tab.main.get_by_label("Jump to a name").fill(f"{count - 150:07}")
        begins_at(count - 150)
        tab.shows(f"100 of {count:,}")
        tab.snap("large-folder")
        tab.press("Next")
        expect(tab.main.locator("tbody tr")).to_have_count(50)
        expect(tab.main.get_by_role("button", name="Next")).to_be_disabled()
        # The work of a step must not grow with the folder.
        same(sum("LISTSTATUS" in url for url in urls), 5)
        seconds = [end - start for start, end in pairwise(times)]
        steps = zip(("open", "next", "previous", "jump"), seconds, strict=True)
        took = ", ".join(f"{name} {length:.2f} s" for name, length in steps)
        step(f"{count:,} entries: {took}")
        host.expect(max(seconds) < SLOWEST_STEP_SECONDS, f"a step was slow: {took}")


CASES = [
    browse,
    previews,
    transfers,
    permissions,
    blocks,
    snapshots,
    trash,
    open_files,
    large_folder,
]
