"""docker-compose.yml's services as plain processes, for hosts with no Docker engine.

Commands, health checks, settings and secrets are the file's own. Only places change: a container's paths
become folders that it alone sees unless they are volumes, and addresses become free loopback ports.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg import sql

from tests.support.servers import free_port, program
from tests.support.waiting import PATIENCE_SECONDS, wait_for

ROOT = Path(__file__).parents[2]
# Empty caches would cost each run a compilation.
CACHES = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR")
CONTAINER_PATH = re.compile(
    r"(?<![\w/:.])/(?:run/secrets|var/lib/svmq|etc/prometheus|prometheus|data)\b[\w./]*"
)
ADDRESS = re.compile(r"\b(?:postgres|redis|api|127\.0\.0\.1|0\.0\.0\.0):(\d+)")


def set_up_project(folder):
    """A copy of the deployment files with fresh secrets, as `docker compose` reads it."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    shutil.copytree(ROOT / "deploy", folder / "deploy", ignore=shutil.ignore_patterns("secrets"))
    subprocess.run([folder / "deploy" / "make-secrets.sh"], check=True, capture_output=True)
    command = [program("docker-compose"), "--profile", "monitoring", "config", "--format", "json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.replace("$$", "$"))


def image_environment():
    return dict(re.findall(r"^ENV (\w+)=(\S+)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE))


class Stack:
    def __init__(self, folder, postgres):
        """`postgres` is a server for this stack alone, which is set up as its image would do it."""
        self.folder, self._postgres = folder, postgres
        self.services = set_up_project(folder)["services"]
        self.ports = {"5432": postgres.port} | {
            port: free_port() for port in ("6379", "8000", "5555", "9090")
        }
        self.processes = {}
        for path in (*(folder / "deploy" / "secrets").iterdir(), folder / "deploy/prometheus/prometheus.yml"):
            path.write_text(self._moved("prometheus", path.read_text()).replace("15s", "200ms"))
        self._create_database()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill(*self.processes)

    def secret(self, name):
        return (self.folder / "deploy" / "secrets" / name).read_text().strip()

    def url(self, service):
        (published,) = self.services[service]["ports"]
        return f"http://127.0.0.1:{self.ports[str(published['target'])]}"

    def path(self, service, inside):
        """Where a container's path is on this host."""
        described = self.services[service]
        mounts = {
            s["target"]: self.folder / "deploy/secrets" / s["source"] for s in described.get("secrets", [])
        }
        for volume in described.get("volumes", []):
            mounts[volume["target"]] = self.folder / "volumes" / volume["source"]  # A bind's is absolute.
            mounts[volume["target"]].mkdir(parents=True, exist_ok=True)
        mounts["/"] = self.folder / "containers" / service
        target = next(target for target in mounts if Path(inside).is_relative_to(target))
        return mounts[target] / Path(inside).relative_to(target)

    def start(self, *services):
        for service in services:
            command = self.services[service]["command"]
            if service == "redis":
                command = [*command, "--bind", "127.0.0.1", "--port", "6379"]
            elif service == "prometheus":
                command = ["prometheus", *command]
            with self.log(service).open("w") as log:
                self.processes[service] = subprocess.Popen(
                    **self._launch(service, command), stdout=log, stderr=log, start_new_session=True
                )

    def log(self, service):
        return self.folder / f"{service}.log"

    def finish(self, service):
        return self.processes[service].wait(PATIENCE_SECONDS)

    def kill(self, *services):
        for service in services:
            process = self.processes.pop(service)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def run(self, service, command, **options):
        return subprocess.run(
            **self._launch(service, command), capture_output=True, timeout=PATIENCE_SECONDS, **options
        )

    def is_healthy(self, service):
        kind, *command = self.services[service]["healthcheck"]["test"]
        return self.run(service, command if kind == "CMD" else ["sh", "-c", *command]).returncode == 0

    def wait_until_healthy(self, service):
        def healthy():
            assert self.processes[service].poll() is None, self.log(service).read_text()
            return self.is_healthy(service)

        # Each check is a process, which competes with the service that is starting.
        wait_for(healthy, f"{service} to be healthy", pause_seconds=0.5)

    def type(self, line):
        """Run a manual's `docker compose exec` or `run` line, with its `<` or `>`, for its output."""
        words = shlex.split(line, comments=True)
        redirection, file = words[-2], self.folder / words[-1]
        words = words[3:-2] if redirection in ("<", ">") else words[3:]
        while words[0].startswith("-"):
            del words[0]
        done = self.run(words[0], words[1:], input=file.read_bytes() if redirection == "<" else b"")
        assert done.returncode == 0, done.stderr
        if redirection == ">":
            file.write_bytes(done.stdout)
        return done.stdout

    def execute(self, statement, database="svmq"):
        password = self.secret("postgres_password")
        with psycopg.connect(self._postgres.url(database), password=password, autocommit=True) as connection:
            connection.execute(statement)

    def _create_database(self):
        given = self.services["postgres"]["environment"]
        password = self.path("postgres", given["POSTGRES_PASSWORD_FILE"]).read_text().strip()
        user, database = (sql.Identifier(given[name]) for name in ("POSTGRES_USER", "POSTGRES_DB"))
        self.execute(sql.SQL("ALTER USER {} PASSWORD {}").format(user, password), "postgres")
        self.execute(sql.SQL("CREATE DATABASE {}").format(database), "postgres")
        (self._postgres.folder / "data" / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
        self.execute("SELECT pg_reload_conf()", "postgres")

    def _launch(self, service, command):
        described = self.services[service]
        given = described.get("environment", {})
        if described["image"] == "svmq":
            image = {
                name: value for name, value in image_environment().items() if name not in (*CACHES, "PATH")
            }
            given = image | given | {"SVMQ_WORKERS": "1"}
        elif service == "postgres":
            given = {"PGHOST": "127.0.0.1", "PGPORT": "5432", "PGPASSWORD": self.secret("postgres_password")}
        # The image's scripts, this environment's svmq, and the tools that match the database server.
        folders = (
            self.folder / "deploy",
            Path(sys.executable).parent,
            Path(self._postgres.command()[0]).parent,
        )
        settings = {name: self._moved(service, value) for name, value in given.items()}
        return {
            "args": [program(command[0], *folders), *(self._moved(service, word) for word in command[1:])],
            "env": os.environ
            | settings
            | {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])},
            "cwd": self.folder,
        }

    def _moved(self, service, text):
        if text in self.ports:
            return str(self.ports[text])
        text = ADDRESS.sub(lambda found: f"127.0.0.1:{self.ports[found[1]]}", text)
        text = text.replace("0.0.0.0", "127.0.0.1").replace("-p 6379", f"-p {self.ports['6379']}")
        return CONTAINER_PATH.sub(lambda found: str(self.path(service, found[0])), text)
