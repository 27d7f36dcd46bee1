"""A real S3 server, SeaweedFS, on loopback, with made-up credentials."""

import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import fsspec
import pytest

_KEY, _SECRET = "test-key", "test-secret"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [held.getsockname()[1] for held in sockets]


def environment(port):
    """Settings under which S3 clients reach this server and look nowhere else."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def seaweedfs(folder):
    """Yields the port of a server with one bucket, `altgrid`, once it takes writes."""
    identity = {"name": "tests", "actions": ["Admin", "Read", "List", "Write"]}
    identity["credentials"] = [{"accessKey": _KEY, "secretKey": _SECRET}]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = free_ports(len(parts))
    command = [
        "weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.",
        "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false",
        "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=64",
        "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
        f"-s3.localSocket={folder}/s3.sock", f"-filer.localSocket={folder}/filer.sock",
        *(f"-{part}={port}" for part, port in zip(parts, ports, strict=True)),
    ]  # fmt: skip
    with (
        (folder / "weed.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name, value in environment(ports[0]).items():
                patch.setenv(name, value)
            _wait_until_listening(server, ports[0], folder / "weed.log")
            fsspec.get_filesystem_class("s3").clear_instance_cache()
            fsspec.filesystem("s3").mkdir("altgrid")
            fsspec.filesystem("s3").pipe_file("altgrid/ready", b"ready")
            # A new server stalls its next writes for seconds, which would outlast a lease.
            fsspec.filesystem("s3").pipe({f"altgrid/ready-{n}": b"ready" for n in range(8)})
            yield ports[0]
        finally:
            server.kill()
            for port in ports:
                for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    leftover.unlink()
            fsspec.get_filesystem_class("s3").clear_instance_cache()


def _wait_until_listening(server, port, log):
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    pytest.importorskip("s3fs")
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (weed) is not on the PATH")
    with seaweedfs(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def bucket(s3_port):
    """An empty s3:// prefix, which this process and those it starts can reach."""
    return f"s3://altgrid/{uuid.uuid4().hex[:8]}"
