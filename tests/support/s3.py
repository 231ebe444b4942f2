"""A real S3 server, SeaweedFS, on free loopback ports."""

import json
import os
import secrets
from pathlib import Path

import httpx
from s3fs import S3FileSystem

from tests.support.servers import Server, free_port, program

OTHER_PORTS = (
    *(f"{part}.{kind}" for part in ("master", "volume", "filer") for kind in ("port", "port.grpc")),
    "s3.port.grpc",
)


class S3(Server):
    """Its master warms up for 15 seconds, and holds writes back until then."""

    def __init__(self, address="127.0.0.1"):
        self._program, self._address = program("weed"), address
        super().__init__()
        self.url = f"http://{address}:{self.port}"
        self._ports = set()
        while len(self._ports) < len(OTHER_PORTS):  # The system may offer the same one twice.
            self._ports |= {free_port()} - {self.port}
        self._key, self._secret = secrets.token_hex(8), secrets.token_hex(16)
        keys = [{"accessKey": self._key, "secretKey": self._secret}]
        identity = {"name": "svmq", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.files = S3FileSystem(
            key=self._key,
            secret=self._secret,
            endpoint_url=self.url,
            client_kwargs={"region_name": "us-east-1"},
            use_listings_cache=False,
            skip_instance_cache=True,
        )

    def command(self):
        options = dict(zip(OTHER_PORTS, self._ports, strict=True)) | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            # The only master would otherwise wait some seconds before it elects itself.
            "master.electionTimeout": "200ms",
            "master.heartbeatInterval": "50ms",
            "volume.max": 100,
            "filer.localSocket": self.folder / "filer.sock",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.ip.bind": self._address,
            "s3.port": self.port,
            "s3.port.iceberg": 0,
            "s3.config": self.folder / "s3.json",
        }
        return [self._program, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]

    def stop(self):
        super().stop()
        for port in self._ports:  # No option moves these sockets.
            for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                leftover.unlink()

    def answers(self):
        try:
            return httpx.get(f"{self.url}/status", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def environment(self):
        """With these, a client looks for keys nowhere else."""
        return {
            "AWS_ACCESS_KEY_ID": self._key,
            "AWS_SECRET_ACCESS_KEY": self._secret,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
