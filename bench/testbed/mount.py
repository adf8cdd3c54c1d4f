"""A folder on which `howdah mount` shows a cluster."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import hadoop, host
from .howdah import Howdah


@contextmanager
def mounted(cluster: Howdah, *options: str, user: str | None = None) -> Iterator[Path]:
    environment = {**cluster.environment(), hadoop.TOKEN_FILE: str(cluster.token_file(user))}
    with host.scratch() as scratch:
        folder = scratch / "mount"
        folder.mkdir()
        command = host.words(cluster.tool("mount", *options, folder))
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as mount:
            assert mount.stderr
            greeting = mount.stderr.readline()
            host.expect(os.path.ismount(folder), f"nothing was mounted: {greeting}")
            try:
                yield folder
            finally:
                mount.send_signal(signal.SIGTERM)
                try:
                    _, messages = mount.communicate(timeout=60)
                finally:
                    mount.kill()
        is_clean = mount.returncode == 0 and not os.path.ismount(folder)
        host.expect(is_clean, f"the mount ended with {mount.returncode}: {messages}")
