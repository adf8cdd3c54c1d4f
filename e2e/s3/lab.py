"""A cluster beside an S3 server, and boto3 to see what is really in the bucket."""

import subprocess
from collections.abc import Mapping

import boto3

from bench.testbed import host
from bench.testbed.host import Argument, expect
from bench.testbed.howdah import Howdah
from bench.testbed.seaweed import Store


class Lab:
    def __init__(self, cluster: Howdah, store: Store) -> None:
        self.cluster = cluster
        self.store = store
        self.s3 = boto3.client(
            "s3",
            endpoint_url=store.endpoint,
            region_name="us-east-1",
            aws_access_key_id=store.access_key,
            aws_secret_access_key=store.secret_key,
        )

    def put(self, key: str, content: bytes) -> None:
        self.s3.put_object(Bucket=self.store.bucket, Key=key, Body=content)

    def keys(self, folder: str) -> list[str]:
        """What is below a folder, by relative name."""
        bucket, prefix = self.store.bucket, f"{folder}/"
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        entries = (entry for page in pages for entry in page.get("Contents", []))
        return [entry["Key"].removeprefix(prefix) for entry in entries]

    def objects(self, folder: str) -> dict[str, bytes]:
        return {
            key: self.s3.get_object(Bucket=self.store.bucket, Key=f"{folder}/{key}")["Body"].read()
            for key in self.keys(folder)
        }

    def uploads(self) -> list[str]:
        """The keys of the unfinished uploads."""
        found = self.s3.list_multipart_uploads(Bucket=self.store.bucket)
        return [upload["Key"] for upload in found.get("Uploads", [])]

    def environment(self, variables: Mapping[str, str] | None = None) -> dict[str, str]:
        """With the store's `AWS_*` variables, or else these, and never the caller's."""
        usual = self.cluster.environment().items()
        given = self.store.environment() if variables is None else variables
        return {name: value for name, value in usual if not name.startswith("AWS_")} | dict(given)

    def howdah(
        self, tool: str, *arguments: Argument, variables: Mapping[str, str] | None = None
    ) -> str:
        """Returns all that it printed."""
        done = host.run(self.cluster.tool(tool, *arguments), self.environment(variables), 600)
        return self.without_secret(done.stdout + done.stderr)

    def refused(
        self,
        reason: str,
        tool: str,
        *arguments: Argument,
        variables: Mapping[str, str] | None = None,
    ) -> str:
        done = subprocess.run(
            host.words(self.cluster.tool(tool, *arguments)),
            env=self.environment(variables),
            capture_output=True,
            text=True,
            timeout=600,
        )
        printed = self.without_secret(done.stdout + done.stderr)
        expect(done.returncode and reason in printed, f"not refused for {reason!r}:\n{printed}")
        return printed

    def without_secret(self, text: str) -> str:
        expect(self.store.secret_key not in text, "the secret key was printed")
        return text

    def expect_no_leftovers(self) -> None:
        expect(not self.uploads(), f"uploads are left: {self.uploads()}")
        listing = self.cluster.shell("-ls", "/tmp")
        expect("_temporary" not in listing, f"a job's folder is left:\n{listing}")
