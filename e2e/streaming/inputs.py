"""The files that the jobs read and send. They are the same on every run."""

import bz2
import gzip
import json
import random
import zipfile
import zlib
from pathlib import Path

from bench.testbed.host import MIB

BLOCK_BYTES = MIB
BOM = b"\xef\xbb\xbf"


def prose(chance: random.Random, size: int) -> bytes:
    vocabulary = [f"{chance.choice('abcé語')}{number * number % 9973}" for number in range(3000)]
    lines: list[bytes] = []
    while size > 0:
        lines.append(" ".join(chance.choices(vocabulary, k=chance.randrange(12))).encode() + b"\n")
        size -= len(lines[-1])
    return b"".join(lines)


def on_block_edges(chance: random.Random) -> bytes:
    """The edges fall right after a line, between CR and LF, and within a line."""
    text = b""
    for block, (before, after) in enumerate([(b"\n", b""), (b"\r", b"\n"), (b"x", b"y\n")], 1):
        text += prose(chance, 20_000)
        text += b"-" * (block * BLOCK_BYTES - len(text) - len(before)) + before + after
    return text + prose(chance, BLOCK_BYTES // 5)


def table(chance: random.Random, rows: int) -> bytes:
    """Region, year, amount and id. Only the id is unique."""
    regions = ["north", "south", "east", "west", "équateur", "North"]
    return "".join(
        f"{chance.choice(regions)}\t{chance.randrange(1998, 2012)}\t{chance.randrange(-500, 5000)}"
        f"\t{row}\n"
        for row in range(rows)
    ).encode()


def json_rows(chance: random.Random) -> bytes:
    texts = ["", 'a "b" \\', "tab\tline\n", "é語\u2028\x7f", "😀"]
    rows = (
        {
            "id": chance.getrandbits(64) - 2**63,
            "score": chance.choice([0.1, 1e7, -1.5e-4, 100.0, chance.random()]),
            "note": chance.choice([None, *texts]),
            "tags": chance.sample(texts, chance.randrange(3)),
            "counts": {"n": row},
            "raw": "\x00ÿ",
            "kind": chance.choice("XY"),
            "pair": "a\xff",
        }
        for row in range(4000)
    )
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def files() -> dict[str, bytes]:
    chance = random.Random(1)
    small, large, rows = prose(chance, 30_000), prose(chance, 700_000), table(chance, 12_000)
    pages = (f"<page id='{n}'>\n <b>{'text ' * (n % 40)}</b>\n</page>\n" for n in range(500))
    return {
        "prose": small,
        "large": large,
        "edges": on_block_edges(chance),
        "table": rows,
        "dotted": rows.replace(b"\t", b"."),
        "crlf": small.replace(b"\n", b"\r\n") + b"lone\rreturns\r\r\n\n",
        "bom": BOM + small + BOM + b"only the first mark is dropped\n",
        "unended": small + b"no final newline",
        "invalid": b"".join(chance.randbytes(chance.randrange(40)) + b"\n" for _ in range(2000)),
        "long": b"before\n" + b"0123456789" * 5_000_000 + b"\nafter\n",
        "empty/a": b"",
        "empty/b": b"",
        "mixed/empty": b"",
        "mixed/blank": b"\n\n",
        "mixed/bom-only": BOM,
        "mixed/text": b"one\ntwo\tfields\n\tno key\n",
        "mixed/_hidden": b"skipped\n",
        "mixed/.hidden": b"skipped\n",
        "tree/a": b"top\n",
        "tree/sub/b": b"middle\n",
        "tree/sub/sub/c": b"bottom\n",
        "parameters": b"".join(b"run %d%s\n" % (n, b"!" * (n * 7 % 5)) for n in range(11)),
        "paragraphs": small.replace(b"1\n", b"1\n\n"),
        "delimited": small.replace(b"\n", b"|;"),
        "pages.xml": f"<all>\n{''.join(pages)}</all>\n".encode(),
        "fixed": b"".join(b"%09d." % (n * 7919 % 10007) for n in range(3001)),
        "rows.json": json_rows(chance),
        "packed/a.gz": gzip.compress(small) + gzip.compress(b"second member\n"),
        "packed/b.deflate": zlib.compress(small),
        "large.bz2": bz2.compress(large, 1),
        "joined.bz2": bz2.compress(large[:250_001], 1) + bz2.compress(large[250_001:], 2),
        **{f"many/{n:02}": prose(chance, 300) for n in range(30)},
    }


def write(data: Path, shipped: Path) -> None:
    for name, content in files().items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(content)
    shipped.mkdir()
    (shipped / "upper.sh").write_text('#!/bin/sh\ngrep -F -f "$1" | tr a-z A-Z\n')
    (shipped / "upper.sh").chmod(0o755)
    (shipped / "wanted").write_text("a1\nb4\n")
    (data / "wanted").write_text("c9\n")
    with zipfile.ZipFile(shipped / "lists.zip", "w") as archive:
        archive.writestr("deep/wanted", "b1\n")
