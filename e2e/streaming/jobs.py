"""The jobs that both systems run.

Hadoop fixes no order among the values of one key. So in each job the keys are unique, or equal keys
have equal values, or the reducer does not depend on the order.
"""

import json
import shlex
from dataclasses import dataclass

LIB = "org.apache.hadoop.mapred.lib"
MAPRED = "org.apache.hadoop.mapred"
AVRO = "org.apache.avro.mapred"

WORDS = r"""awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"""
SUM = (
    r"""awk -F '\t' '$1 "" != key { if (NR > 1) print key "\t" sum; key = $1 ""; sum = 0 }"""
    r""" { sum += $2 } END { if (NR) print key "\t" sum }'"""
)
TO_AGGREGATE = (
    r"""awk -F '\t' '{ print "LongValueSum:sum " $1 "\t" $3;"""
    r""" print "LongValueMax:max " $1 "\t" $3;"""
    r""" print "LongValueMin:min " $1 "\t" $3; print "DoubleValueSum:quarters " $2 "\t" $3 / 4;"""
    r""" print "StringValueMax:last " $2 "\t" $1; print "StringValueMin:first " $2 "\t" $3;"""
    r""" print "UniqValueCount:amounts " $1 "\t" $3; print "ValueHistogram:years " $1 "\t" $2 }'"""
)
SHOW_TASK = (
    "sh -c 'wc -l; echo $mapreduce_map_input_file $map_input_start $mapreduce_map_input_length"
    " $mapreduce_task_partition $mapred_task_is_map $my_own_key $GREETING'"
)
AVRO_SCHEMA = {
    "type": "record",
    "name": "Row",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "score", "type": "double"},
        {"name": "note", "type": ["null", "string"]},
        {"name": "tags", "type": {"type": "array", "items": "string"}},
        {"name": "counts", "type": {"type": "map", "values": "int"}},
        {"name": "raw", "type": "bytes"},
        {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["X", "Y"]}},
        {"name": "pair", "type": {"type": "fixed", "name": "Pair", "size": 2}},
    ],
}

# Apache's ZStandardCodec needs its native library, which is not published with the jars.
CODECS = ["Default", "Gzip", "BZip2", "Snappy", "Lz4"]


@dataclass(frozen=True)
class Job:
    name: str
    # A path under the inputs, or else the name of the job whose output it reads.
    source: str
    options: list[str]
    # The other system wrote what it reads.
    reads_theirs: bool = False
    # Only Howdah can run it, and both systems read what it writes.
    is_native: bool = False
    # Its files are compared only by the jobs that read them.
    is_opaque: bool = False
    # A job whose output must be the same.
    same_as: str | None = None


def options(flags: str, settings: dict[str, object] | None, **commands: str) -> list[str]:
    generic = [f"-D{key}={value}" for key, value in (settings or {}).items()]
    named = [word for flag, text in commands.items() for word in (f"-{flag}", text)]
    return generic + shlex.split(flags) + named


def job(
    name: str,
    source: str,
    flags: str = "",
    settings: dict[str, object] | None = None,
    *,
    mapper: str = "cat",
    **commands: str,
) -> Job:
    return Job(name, source, options(flags, settings, mapper=mapper, **commands))


def reader(written: str, flags: str, same_as: str | None, maps: int = 3) -> Job:
    """Sorts whole lines, so that it does not matter where the splits of different files end."""
    settings: dict[str, object] = {"mapreduce.job.maps": maps}
    arguments = options(flags, settings, mapper=r"tr '\t' ' '")
    return Job(f"read-{written}", written, arguments, reads_theirs=True, same_as=same_as)


def compressed(codec: str, packing: str = "RECORD") -> dict[str, object]:
    prefix = "mapreduce.output.fileoutputformat.compress"
    codec_class = f"org.apache.hadoop.io.compress.{codec}Codec"
    return {prefix: "true", f"{prefix}.codec": codec_class, f"{prefix}.type": packing}


def maps(count: int) -> dict[str, object]:
    return {"mapreduce.job.maps": count}


def key_fields(count: int, partition: str = "", order: str = "") -> dict[str, object]:
    settings: dict[str, object] = {"stream.num.map.output.key.fields": count}
    if partition:
        settings["mapreduce.partition.keypartitioner.options"] = partition
    if order:
        settings["mapreduce.job.output.key.comparator.class"] = f"{LIB}.KeyFieldBasedComparator"
        settings["mapreduce.partition.keycomparator.options"] = order
    return settings


MAP_ONLY = "-reducer NONE"
THREE = "-numReduceTasks 3"
BY_FIELDS = f"{THREE} -partitioner {LIB}.KeyFieldBasedPartitioner"
TO_SEQUENCE = f"-outputformat {MAPRED}.SequenceFileOutputFormat"
AS_BINARY = "mapreduce.output.seqbinaryoutputformat"
WITH_KEYS: dict[str, object] = {"stream.map.input.ignoreKey": "false"}

AWKWARD_TEXT = [
    job("crlf", "crlf", MAP_ONLY, maps(5) | WITH_KEYS),
    job("bom", "bom", MAP_ONLY, WITH_KEYS),
    job("no-final-newline", "unended", MAP_ONLY, maps(3)),
    job("invalid-utf8", "invalid", THREE, key_fields(99), reducer="cat"),
    job("line-of-50-mb", "long", "", {"mapreduce.input.fileinputformat.split.minsize": 2**24}),
    job("empty-files", "empty", THREE, reducer="wc"),
    job("empty-files-map-only", "empty", MAP_ONLY, mapper="wc -l"),
    job("odd-files", "mixed", MAP_ONLY, maps(1)),
    job("block-edges", "edges", MAP_ONLY, maps(1) | WITH_KEYS),
    job("tiny-splits", "parameters", MAP_ONLY, maps(12)),
    job("delimiter", "delimited", MAP_ONLY, maps(7) | {"textinputformat.record.delimiter": "|;"}),
    job(
        "paragraphs",
        "paragraphs",
        MAP_ONLY,
        maps(1) | WITH_KEYS | {"textinputformat.record.delimiter": "\n\n"},
    ),
    job("max-length", "prose", "", {"mapreduce.input.linerecordreader.line.maxlength": 30}),
]

SORTING = [
    job("word-count", "prose", THREE, mapper=WORDS, reducer=SUM),
    job("combiner", "large", THREE, maps(3), mapper=WORDS, combiner=SUM, reducer=SUM),
    job("aggregate", "table", THREE, mapper=TO_AGGREGATE, reducer="aggregate"),
    job("partition-by-field", "table", BY_FIELDS, key_fields(4, "-k1,1")),
    job("partition-by-characters", "table", BY_FIELDS, key_fields(4, "-k1.2,1.3 -k2.4,2")),
    job("numeric-order", "table", "", key_fields(4, order="-k3,3nr -k4,4n")),
    job(
        "secondary-sort",
        "table",
        BY_FIELDS,
        key_fields(4, "-k1,2", "-k1,1r -k2,2n -k3,3nr -k4,4"),
        reducer="awk '!seen[$1 $2]++'",
    ),
    job(
        "separators",
        "dotted",
        BY_FIELDS,
        key_fields(4, "-k2,2")
        | {
            "stream.map.output.field.separator": ".",
            "map.output.key.field.separator": ".",
            "stream.reduce.input.field.separator": "::",
            "stream.reduce.output.field.separator": ".",
            "stream.num.reduce.output.key.fields": 2,
            "mapreduce.output.textoutputformat.separator": " => ",
        },
        reducer="cat",
    ),
]

STOCK_CLASSES = [
    Job("no-mapper", "prose", options(THREE, None)),
    job("inverse", "parameters", mapper=f"{LIB}.InverseMapper", flags=MAP_ONLY),
    *(
        job(
            name,
            "prose",
            THREE,
            {
                "mapreduce.job.output.key.class": "org.apache.hadoop.io.Text",
                "mapreduce.job.output.value.class": "org.apache.hadoop.io.LongWritable",
                "mapreduce.mapper.regex": r"[ab](\d)\d+ ",
                "mapreduce.mapper.regexmapper..group": 1,
            },
            mapper=f"{LIB}.{mapper}",
            combiner=f"{LIB}.LongSumReducer",
            reducer=f"{LIB}.LongSumReducer",
        )
        for name, mapper in [("token-count", "TokenCountMapper"), ("regex", "RegexMapper")]
    ),
    job(
        "field-selection",
        "table",
        THREE,
        {
            "mapreduce.job.output.key.class": "org.apache.hadoop.io.Text",
            "mapreduce.fieldsel.map.output.key.value.fields.spec": "3,0:7,1-",
            "mapreduce.fieldsel.reduce.output.key.value.fields.spec": "1-2:0,4-",
        },
        mapper=f"{LIB}.FieldSelectionMapReduce",
        reducer=f"{LIB}.FieldSelectionMapReduce",
    ),
]

INPUT_FORMATS = [
    job("globs", "{many/0?,many/2[1-3],tree/a}"),
    job("recursive", "tree", "", {"mapreduce.input.fileinputformat.input.dir.recursive": "true"}),
    job(
        "key-value",
        "dotted",
        f"{MAP_ONLY} -inputformat KeyValueTextInputFormat",
        {
            "mapreduce.input.keyvaluelinerecordreader.key.value.separator": ".",
            "stream.map.input.field.separator": "=",
        },
    ),
    job(
        "n-line",
        "parameters",
        f"{MAP_ONLY} -inputformat {LIB}.NLineInputFormat",
        {"mapreduce.input.lineinputformat.linespermap": 2},
    ),
    job("combined", "many", f"-inputformat {LIB}.CombineTextInputFormat", key_fields(2)),
    job(
        "fixed-length",
        "fixed",
        f"{MAP_ONLY} -inputformat {MAPRED}.FixedLengthInputFormat",
        maps(4) | {"fixedlengthinputformat.record.length": 10},
    ),
    job(
        "xml",
        "pages.xml",
        f"{MAP_ONLY} -inputreader 'StreamXmlRecordReader,begin=<page ,end=</page>'",
        maps(3),
    ),
    job("gzip-and-deflate", "packed", MAP_ONLY),
    job("sorted-large", "large"),
    *(
        Job(name, source, options("", maps(7), mapper="cat"), same_as="sorted-large")
        for name, source in [("split-bzip2", "large.bz2"), ("split-joined-bzip2", "joined.bz2")]
    ),
]

CONVENTIONS = [
    job(
        "environment",
        "parameters",
        f"{MAP_ONLY} -cmdenv GREETING=hello",
        {"my.own-key": "value"},
        mapper=SHOW_TASK,
    ),
    job("files", "prose", "-files upper.sh,wanted#list", mapper="./upper.sh list"),
    job("archives", "prose", "-archives lists.zip#lists", mapper="grep -F -f lists/deep/wanted"),
    job("cache-file", "prose", "-cacheFile /in/wanted#cached", mapper="grep -F -f cached"),
    job("lazy-output", "tree/a", "-numReduceTasks 4 -lazyOutput"),
    job("null-output", "prose", f"-outputformat {LIB}.NullOutputFormat"),
    job("exit-code", "prose", "", {"stream.non.zero.exit.is.failure": "false"}, mapper="grep none"),
    job("typed-bytes", "prose", f"{THREE} -io typedbytes", reducer="cat"),
    job("raw-bytes", "prose", f"{THREE} -io rawbytes", reducer="cat"),
    job("key-only", "table", "", {"stream.map.output": "keyonlytext"}, reducer="cat"),
    *(
        job(f"{name}-as-sent", "parameters", MAP_ONLY, {"stream.map.input": name}, mapper="od -c")
        for name in ["typedbytes", "rawbytes", "keyonlytext"]
    ),
]


def opaque(name: str, source: str, flags: str, settings: dict[str, object]) -> Job:
    return Job(name, source, options(flags, maps(1) | settings, mapper="cat"), is_opaque=True)


def exchanges() -> list[Job]:
    """Files that each system writes and the other reads."""
    as_text = "-inputformat SequenceFileAsTextInputFormat"
    jobs = [
        job("sequence", "table", f"{MAP_ONLY} {TO_SEQUENCE}", maps(1)),
        reader("sequence", as_text, None),
        job("small-sequence", "mixed/text", f"{MAP_ONLY} {TO_SEQUENCE}", maps(1)),
        reader("small-sequence", as_text, None),
        job("typed-sequence", "prose", f"-io typedbytes {TO_SEQUENCE}"),
        reader("typed-sequence", as_text, None),
        job(
            "binary-sequence",
            "prose",
            f"-io rawbytes -outputformat {MAPRED}.SequenceFileAsBinaryOutputFormat",
            {
                f"{AS_BINARY}.key.class": "org.apache.hadoop.io.LongWritable",
                f"{AS_BINARY}.value.class": "org.apache.hadoop.io.Text",
            },
        ),
        reader("binary-sequence", "-inputformat org.apache.hadoop.streaming.AutoInputFormat", None),
        Job(
            "read-as-binary",
            "sequence",
            options(
                f"{MAP_ONLY} -inputformat {MAPRED}.SequenceFileAsBinaryInputFormat",
                maps(3) | {"stream.map.input": "rawbytes"},
                mapper="cksum",
            ),
            reads_theirs=True,
        ),
    ]
    for codec in CODECS:
        name = codec.lower()
        # Hadoop takes long to start a codec, and does so for each record.
        jobs += [
            opaque(f"{name}-records", "mixed/text", f"{MAP_ONLY} {TO_SEQUENCE}", compressed(codec)),
            reader(f"{name}-records", as_text, "read-small-sequence"),
            opaque(
                f"{name}-blocks", "table", f"{MAP_ONLY} {TO_SEQUENCE}", compressed(codec, "BLOCK")
            ),
            reader(f"{name}-blocks", as_text, "read-sequence"),
            job(f"{name}-text", "table", MAP_ONLY, maps(1) | compressed(codec)),
            reader(f"{name}-text", "", "read-sequence"),
        ]
    from_avro = f"-inputformat {AVRO}.AvroAsTextInputFormat"
    jobs += [
        opaque("avro-text", "table", f"{MAP_ONLY} -outputformat {AVRO}.AvroTextOutputFormat", {}),
        reader("avro-text", from_avro, None),
    ]
    for codec in ["null", "deflate", "snappy", "bzip2"]:
        schema: dict[str, object] = {"avro.output.schema": json.dumps(AVRO_SCHEMA)}
        flags = f"{MAP_ONLY} -outputformat AvroJsonOutputFormat"
        arguments = options(flags, maps(1) | schema | {"avro.output.codec": codec}, mapper="cat")
        jobs += [
            Job(f"avro-{codec}", "rows.json", arguments, is_native=True),
            reader(f"avro-{codec}", from_avro, None if codec == "null" else "read-avro-null"),
        ]
    return jobs


JOBS = AWKWARD_TEXT + SORTING + STOCK_CLASSES + INPUT_FORMATS + CONVENTIONS + exchanges()
