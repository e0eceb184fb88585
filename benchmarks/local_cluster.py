"""A two-node Ray cluster on this machine, for the tests and the speed benchmark. Linux only.

As it starts, Ray may probe for cloud metadata and an outside address. So whatever starts Ray runs
through ``isolated``, in a network namespace that has only loopback.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ADDRESS = "127.0.0.1:6379"
_OWN_PROCESSES = "--pid", "--fork", "--kill-child", "--mount-proc"  # all end with the first
_QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
_HEAD = "--head", "--include-dashboard=false", f"--system-config={json.dumps(_QUICK_TO_NOTICE)}"


def isolated(*command: object) -> list[str]:
    """The command line that runs ``command`` with loopback as its only network, and a new token."""
    unshare = "unshare", "--map-root-user", "--net", *_OWN_PROCESSES
    script = 'ip link set lo up && exec env "$@"'
    settings = "RAY_USAGE_STATS_ENABLED=0", f"RAY_AUTH_TOKEN={secrets.token_hex()}"
    return [*unshare, "sh", "-c", script, "sh", *settings, *map(str, command)]


@contextmanager
def two_nodes(hidden: Path) -> Iterator[subprocess.Popen[str]]:
    """One CPU each, and to both, the folder ``hidden`` looks empty. Yields the second node."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("start Ray only through `isolated`")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, ExitStack() as nodes:
        nodes.enter_context(_node("head", hidden, *_HEAD, f"--temp-dir={folder}"))
        yield nodes.enter_context(_node("second", hidden, f"--address={ADDRESS}"))


@contextmanager
def _node(name: str, hidden: Path, *options: str) -> Iterator[subprocess.Popen[str]]:
    ray = str(Path(sys.executable).with_name("ray")), "start", "--block", "--disable-usage-stats"
    size = "--num-cpus=1", "--object-store-memory=300000000", "--node-ip-address=127.0.0.1"
    script = 'mount -t tmpfs none "$0" && exec "$@"'
    with subprocess.Popen(
        ["unshare", *_OWN_PROCESSES, "sh", "-c", script, str(hidden), *ray, *size, *options],
        cwd="/",
        env={**os.environ, "NODE_NAME": name, "TMPDIR": "/tmp", "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        text=True,
    ) as node:
        try:
            if not any("--block" in line for line in node.stdout or ()):
                raise RuntimeError(f"the {name} node did not start")
            yield node
        finally:
            node.kill()
