"""The settings of an Apache cluster: the shape of `howdah up`, tuned in Apache's favour."""

import os
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from . import hadoop
from .cluster import Shape
from .hadoop import Settings

LOOPBACK = "127.0.0.1"
ANY_PORT = f"{LOOPBACK}:0"


@dataclass(frozen=True)
class Ports:
    namenode: int
    namenode_http: int
    resourcemanager: int
    resourcemanager_http: int
    scheduler: int
    tracker: int


def worker_host(worker: int) -> str:
    """Hadoop tells hosts apart by name, so each worker is named by its own loopback address."""
    return f"127.0.0.{worker + 2}"


def core(folder: Path, shape: Shape, ports: Ports) -> Settings:
    racks = (f"{worker_host(n)}=/rack-{n % shape.racks}" for n in range(shape.workers))
    return {
        "fs.defaultFS": f"hdfs://{LOOPBACK}:{ports.namenode}",
        "hadoop.tmp.dir": folder / "tmp",
        "net.topology.node.switch.mapping.impl": "org.apache.hadoop.net.StaticMapping",
        "hadoop.configured.node.mapping": ",".join(racks),
        "io.file.buffer.size": 128 * 1024,
    }


def hdfs(folder: Path, ports: Ports, sync_on_close: bool) -> Settings:
    return {
        **hdfs_tuning(sync_on_close),
        "dfs.namenode.name.dir": folder / "namenode-0",
        "dfs.namenode.rpc-address": f"{LOOPBACK}:{ports.namenode}",
        "dfs.namenode.http-address": f"{LOOPBACK}:{ports.namenode_http}",
        "dfs.datanode.address": ANY_PORT,
        "dfs.datanode.ipc.address": ANY_PORT,
    }


def hdfs_tuning(sync_on_close: bool) -> Settings:
    return {
        "dfs.replication": 3,
        "dfs.blocksize": "128m",
        "dfs.namenode.handler.count": 32,
        "dfs.namenode.safemode.extension": 0,
        "dfs.namenode.datanode.registration.ip-hostname-check": "false",
        # Otherwise a busy DataNode is passed over, and a block gets two replicas instead of three.
        "dfs.namenode.redundancy.considerLoad": "false",
        # Otherwise the first read of a file in each hour is also a write.
        "dfs.namenode.accesstime.precision": 0,
        "dfs.heartbeat.interval": 1,
        # A close that overtakes the DataNodes' reports would otherwise sleep for 400 ms.
        "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 5,
        "dfs.client.block.write.locateFollowingBlock.retries": 12,
        "dfs.datanode.synconclose": str(sync_on_close).lower(),
        "dfs.datanode.scan.period.hours": -1,
    }


def yarn(shape: Shape, ports: Ports) -> Settings:
    queues = "yarn.scheduler.capacity"
    return {
        "yarn.resourcemanager.hostname": LOOPBACK,
        "yarn.resourcemanager.address": f"{LOOPBACK}:{ports.resourcemanager}",
        "yarn.resourcemanager.webapp.address": f"{LOOPBACK}:{ports.resourcemanager_http}",
        "yarn.resourcemanager.scheduler.address": f"{LOOPBACK}:{ports.scheduler}",
        "yarn.resourcemanager.resource-tracker.address": f"{LOOPBACK}:{ports.tracker}",
        "yarn.resourcemanager.admin.address": ANY_PORT,
        "yarn.resourcemanager.connect.retry-interval.ms": 200,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
        "yarn.client.application-client-protocol.poll-interval-ms": 20,
        "yarn.scheduler.minimum-allocation-mb": 256,
        f"{queues}.root.queues": "default",
        f"{queues}.root.default.capacity": 100,
        f"{queues}.maximum-am-resource-percent": 0.5,
        f"{queues}.node-locality-delay": 0,
        "yarn.nodemanager.aux-services": "mapreduce_shuffle",
        "yarn.nodemanager.resource.memory-mb": shape.node_memory_mb,
        "yarn.nodemanager.resource.cpu-vcores": len(os.sched_getaffinity(0)),
        "yarn.nodemanager.container-monitor.enabled": "false",
        "yarn.nodemanager.disk-health-checker.enable": "false",
    }


def mapreduce() -> Settings:
    jvm = " ".join(hadoop.JVM_OPTIONS)
    return {
        "mapreduce.framework.name": "yarn",
        "mapreduce.application.classpath": ",".join(map(str, hadoop.classpath()[1:])),
        "mapreduce.jobhistory.address": "",
        "mapreduce.shuffle.port": 0,
        "mapreduce.client.completion.pollinterval": 50,
        "mapreduce.client.progressmonitor.pollinterval": 50,
        "mapreduce.client.submit.file.replication": 3,
        "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 50,
        "yarn.app.mapreduce.am.command-opts": f"{jvm} -Xmx1200m",
        "mapreduce.map.java.opts": f"{jvm} -Xmx800m",
        "mapreduce.reduce.java.opts": f"{jvm} -Xmx800m",
        # A job with a single map runs inside its master, which saves starting two JVMs.
        "mapreduce.job.ubertask.enable": "true",
        "mapreduce.job.ubertask.maxmaps": 1,
        # Enough for the word count to sort each map's output without an extra spill.
        "mapreduce.task.io.sort.mb": 256,
    }


def datanode(folder: Path, worker: int) -> Settings:
    return {
        "dfs.datanode.hostname": worker_host(worker),
        "dfs.datanode.http.address": f"{worker_host(worker)}:0",
        "dfs.datanode.data.dir": folder / f"datanode-{worker}",
    }


def nodemanager(folder: Path, worker: int) -> Settings:
    any_port = f"{worker_host(worker)}:0"
    return {
        "yarn.nodemanager.address": any_port,
        "yarn.nodemanager.localizer.address": any_port,
        "yarn.nodemanager.webapp.address": any_port,
        "yarn.nodemanager.bind-host": worker_host(worker),
        "yarn.nodemanager.local-dirs": folder / f"nodemanager-{worker}/local",
        "yarn.nodemanager.log-dirs": folder / f"nodemanager-{worker}/logs",
    }


def write(path: Path, settings: Settings) -> None:
    root = ElementTree.Element("configuration")
    for key, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = key
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")
