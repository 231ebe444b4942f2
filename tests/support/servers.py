"""Real Redis and PostgreSQL servers on free loopback ports."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import redis
import trustme

from tests.requirements import missing, require_mark
from tests.support.waiting import wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name, *folders):
    require_mark("server")
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return found or missing(f"{name} is not installed")


class Server:
    """A process that can be stopped and started again on the same port."""

    stop_signal = signal.SIGKILL
    user = None

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="svmq-test-"))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user
            )
        wait_for(self._is_up, f"{type(self).__name__} to answer")

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        parent = psutil.Process(self.process.pid)
        parent.suspend()
        family = [parent, *parent.children()]
        try:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.answers()
        except (OSError, redis.RedisError, psycopg.OperationalError):
            return False


class Redis(Server):
    def __init__(self, *options):
        self._program, self._options = program("redis-server"), options
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis("127.0.0.1", self.port, retry=None)

    def command(self):
        return [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self._options]

    def answers(self):
        return self.client.ping()


class TlsRedis(Server):
    """Its certificate is for `name`, from an authority of its own."""

    password = "open-sesame"

    def __init__(self, name="127.0.0.1"):
        self._program = program("redis-server")
        super().__init__()
        self._authority, self.ca = trustme.CA(), self.folder / "ca.pem"
        self._authority.cert_pem.write_to_path(self.ca)
        self.certify(name)
        self.url = f"rediss://:{self.password}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis(
            unix_socket_path=str(self.folder / "socket"), password=self.password, retry=None
        )

    def certify(self, name):
        """From its next start on."""
        self._authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(self.folder / "own.pem")

    def command(self):
        return [
            *(
                self._program,
                "--bind",
                "127.0.0.1",
                "--port",
                "0",
                "--tls-port",
                str(self.port),
                "--save",
                "",
            ),
            *("--tls-cert-file", "own.pem", "--tls-key-file", "own.pem", "--tls-auth-clients", "no"),
            *("--requirepass", self.password, "--unixsocket", "socket"),
        ]

    def answers(self):
        return self.client.ping()

    def logins(self):
        """How often it has been sent a password, this object's own time included."""
        counts = self.client.info("commandstats")
        return sum(counts.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("auth", "hello"))


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # As a crash would: the next start recovers from the log.

    def __init__(self, *options):
        self._options = options
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb, self._program = program("initdb", *debian), program("postgres", *debian)
        super().__init__()
        if os.geteuid() == 0:  # It refuses to run as root.
            self.user = "nobody"
            shutil.chown(self.folder, self.user)
        command = [initdb, "-D", "data", "-U", "svmq", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, user=self.user)

    def command(self):
        return [
            self._program,
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            *self._options,
        ]

    def url(self, database):
        return f"postgresql://svmq@127.0.0.1:{self.port}/{database}"

    def answers(self):
        psycopg.connect(self.url("postgres"), connect_timeout=2).close()
        return True

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, copy_of="template1", options=""):
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {copy_of} {options}")
        return self.url(name)


class Standby(Postgres):
    """A read-only copy of a running server, which follows it until it is promoted."""

    def __init__(self, primary):
        Server.__init__(self)
        self._program, self._options, self.user = primary._program, primary._options, primary.user
        if self.user:
            shutil.chown(self.folder, self.user)
        copy = program("pg_basebackup", Path(self._program).parent)
        command = [copy, "-D", "data", "-d", primary.url("postgres"), "-R", "-c", "fast", "--no-sync"]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, user=self.user)


class PgBouncer(Server):
    """In transaction mode. It hands its few connections round in turn, so that none keeps a client."""

    def __init__(self, postgres):
        self._program = program("pgbouncer", "/usr/sbin")
        super().__init__()
        self._behind, self.user = postgres, postgres.user
        if self.user:
            shutil.chown(self.folder, self.user)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=svmq\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )

    def command(self):
        return [self._program, "pgbouncer.ini"]

    def before(self, url):
        """The URL that reaches the same database through this pooler."""
        return url.replace(f":{self._behind.port}/", f":{self.port}/")

    def answers(self):
        psycopg.connect(self.before(self._behind.url("postgres")), connect_timeout=2).close()
        return True
