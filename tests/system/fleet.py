"""Real parts of a fleet: PostgreSQL, collectors and agents."""

import contextlib
import functools
import itertools
import json
import os
import re
import signal
import ssl
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
import uuid
from pathlib import Path

from dotnet import start_app
from loopback import NO_PROXY, fetch
from product import AGENT, COLLECTOR, environment, fleetprof, report, wait_until


class Database:
    """One PostgreSQL server for the whole test run."""

    def __init__(self, directory, durable=False, env=None, vacuum=True):
        self.env = os.environ | (env or {})
        self.directory = directory
        self.settings = [f"--fsync={durable}", f"--autovacuum={vacuum}"]
        self.numbers = itertools.count()
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path())
        self.account = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        if self.account:
            subprocess.run(["chown", "postgres:", directory], check=True)
        initdb = [self.programs / "initdb", "--no-sync", "-U", "tester", "-E", "UTF8", "data"]
        subprocess.run(initdb, cwd=directory, check=True, capture_output=True, **self.account)
        self.start()

    def start(self):
        command = ["setpriv", "--pdeathsig", "INT", self.programs / "postgres", "-D", "data"]
        command += ["-k", self.directory, "--listen_addresses=", *self.settings]
        self.server = subprocess.Popen(
            command, cwd=self.directory, env=self.env, stderr=subprocess.DEVNULL, **self.account
        )
        wait_until(lambda: self.is_ready() or self.server.poll() is not None, "PostgreSQL")

    def is_ready(self):
        ready = [self.programs / "pg_isready", "-q", "-d", self.dsn("postgres")]
        return subprocess.run(ready).returncode == 0

    def stop(self):
        self.server.send_signal(signal.SIGINT)
        self.server.wait()

    def dsn(self, name):
        return f"host={self.directory} user=tester dbname={name}"

    def query(self, dsn, sql):
        command = [self.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", dsn, "-c", sql]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def create(self, template="template1"):
        name = f"fleet{next(self.numbers)}"
        self.query(self.dsn("postgres"), f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.dsn(name)

    @functools.cached_property
    def migrated(self):
        """A template with the schema and no deployment, which saves each fleet the migrations."""
        dsn = self.create()
        initialise(dsn)
        self.query(dsn, "TRUNCATE deployment, token, audit RESTART IDENTITY CASCADE")
        return dsn.rpartition("=")[2]


def initialise(dsn):
    """Gives the first admin token."""
    init = [COLLECTOR, "init", "--database", dsn]
    return subprocess.check_output(init, env=environment(), text=True).strip()


@contextlib.contextmanager
def run_database(durable=False, vacuum=True):
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        database = Database(Path(directory), durable, vacuum=vacuum)
        try:
            yield database
        finally:
            database.stop()


class Daemon:
    """A program that logs to a file, and can be stopped, killed and started again."""

    def __init__(self, command, log_path, ready, env=None, wrap=()):
        self.command, self.log_path, self.ready = command, log_path, ready
        self.env, self.wrap = env or {}, wrap
        self.process = None

    def log(self):
        return self.log_path.read_text()

    def start(self, wait=True):
        with open(self.log_path, "w") as log:
            self.process = subprocess.Popen(
                [*self.wrap, "setpriv", "--pdeathsig", "KILL", *map(str, self.command)],
                env=environment(**self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if wait:
            self.wait_for_log(self.ready)
        return self

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log() or self.process.poll() is not None, repr(text))
        assert text in self.log(), self.log()

    @property
    def pid(self):
        pid = self.process.pid
        forks = Path(f"/proc/{pid}/comm").read_text().strip() == "nsenter"
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text()) if forks else pid

    def wait(self):
        process, self.process = self.process, None
        return process.wait(timeout=90)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self.wait()

    def stop(self):
        """A clean exit also shows that the sanitizers found nothing."""
        if self.process:
            if self.process.poll() is None:
                os.kill(self.pid, signal.SIGTERM)
            assert self.wait() == 0, self.log()


class Fleet:
    """A collector on a database of its own, and whatever agents and apps a test adds."""

    def __init__(
        self, database, directory, stack, *collector_options, env=None, artefacts=None, dsn=None
    ):
        self.database, self.directory, self.stack = database, directory, stack
        self.dsn = dsn or database.create(database.migrated)
        self.artefacts = artefacts or directory / "artefacts"
        self.token = initialise(self.dsn)

        command = [COLLECTOR, "--database", self.dsn, "--artefacts", self.artefacts]
        command += collector_options
        self.collector = Daemon(
            [*command, "--listen", "127.0.0.1:0"], directory / "collector.log", "is ready", env
        )
        stack.callback(self.collector.stop)
        self.collector.start()
        self.url, self.control = re.search(
            r"url=(\S+) control=(\S+)", self.collector.log()
        ).groups()
        listen = self.url.partition("://")[2]
        self.collector.command = [*command, "--listen", listen, "--control-listen", self.control]
        self.join_token = None
        self.opener = NO_PROXY

    def trust(self, certificate=None):
        """Lets `http` reach collectors that were given this certificate, or else made their own."""
        own = None if certificate else self.sql("SELECT authority_certificate FROM deployment")
        context = ssl.create_default_context(cafile=certificate, cadata=own)
        context.check_hostname = not own
        secure = urllib.request.HTTPSHandler(context=context)
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)

    def add_collector(self, listen="127.0.0.1:0", dsn=None, env=None):
        """Another on the same database and store. `url` then lists them all."""
        command = [COLLECTOR, "--database", dsn or self.dsn, "--artefacts", self.artefacts]
        log = self.directory / f"collector-{uuid.uuid4().hex[:4]}.log"
        added = Daemon([*command, "--listen", listen], log, "is ready", env or self.collector.env)
        self.stack.callback(added.stop)
        added.url, control = re.search(r"url=(\S+) control=(\S+)", added.start().log()).groups()
        port = added.url.rpartition(":")[2]
        host = listen.rpartition(":")[0]
        added.command = [*command, "--listen", f"{host}:{port}", "--control-listen", control]
        self.url += f",{added.url}"
        return added

    def env(self, token=None):
        return {"FLEETPROF_URL": self.url, "FLEETPROF_TOKEN": token or self.token}

    def run(self, *words, token=None, **options):
        return fleetprof(*words, env=self.env(token), **options)

    def report(self, *words, token=None, **options):
        return report(*words, env=self.env(token), **options)

    def sql(self, statement):
        return self.database.query(self.dsn, statement)

    @contextlib.contextmanager
    def holding(self, statement):
        """Keeps the locks of a statement that prints nothing, until the end of the block."""
        command = [self.database.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", self.dsn]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as psql:
            print(f"BEGIN; {statement}; SELECT 1;", file=psql.stdin, flush=True)
            assert psql.stdout.readline() == "1\n"
            yield

    def new_token(self, role, *options):
        name = f"{role}-{uuid.uuid4().hex[:6]}"
        return self.report("token", "create", name, "--role", role, *options)["token"]

    def http(self, method, path, body=None, token=True):
        """The status and the answer. `token` is True for the admin's, and None for none."""
        status, headers, content = fetch(
            path if "://" in path else self.url.split(",")[-1] + path,
            method,
            json.dumps(body).encode() if isinstance(body, dict) else body,
            self.token if token is True else token,
            opener=self.opener,
        )
        return status, json.loads(content) if "json" in headers["Content-Type"] else content

    def add_agent(self, host, *options, wrap=(), join_token=None, wait=True, data=None, env=None):
        self.join_token = self.join_token or self.new_token("agent")
        data = data or self.directory / f"agent-{host}"
        agent = Daemon(
            [AGENT, "--url", self.url, "--data", data, "--host", host, *options],
            self.directory / f"{data.name}.log",
            "connected",
            {"FLEETPROF_JOIN_TOKEN": join_token or self.join_token, **(env or {})},
            wrap,
        )
        agent.data, agent.spool = data, data / "spool"
        self.stack.callback(agent.stop)
        return agent.start(wait)

    def add_app(self, scenario, *args, service=None, env=None, **options):
        """A .NET app with a service name of its own, so that no job can reach other processes."""
        service = service or unique_service()
        env = {"OTEL_SERVICE_NAME": service, **(env or {})}
        if scenario == "spin":  # so that it leaves the CPU to the tests beside it
            options["wrap"] = ("nice", "-n", "5", *options.get("wrap", ()))
        app = self.stack.enter_context(start_app(scenario, *args, env=env, **options))
        app.selector = f"service={service}"
        return app

    def wait_for_processes(self, selector, count=1):
        query = urllib.parse.urlencode({"selector": selector})

        def listed():
            processes = self.http("GET", f"/api/v1/processes?{query}")[1].get("processes", [])
            return len(processes) == count and processes

        return wait_until(listed, f"{count} processes of {selector}")

    def start_job(self, selector, *options, recording=1):
        """Starts a job, and waits until that many targets have recorded something."""
        job = self.report("capture", "cpu", selector, "--detach", *options)["job"]

        def has_begun():
            begun = [row for row in self.targets(job) if row["elapsed_ms"] >= 500 and row["bytes"]]
            return len(begun) >= recording

        wait_until(has_begun, "the job to record")
        return job

    def targets(self, job):
        return self.http("GET", f"/api/v1/jobs/{job}")[1]["captures"]

    def wait_for_states(self, job, *states):
        def reached():
            targets = self.targets(job)
            return sorted(target["state"] for target in targets) == sorted(states) and targets

        return wait_until(reached, f"job {job} to reach {states}")

    def import_stacks(self, text, *options, **labels):
        """Imports folded stacks, and gives the capture's id."""
        words = [word for pair in labels.items() for word in ("--label", "=".join(pair))]
        return self.report("import", "-", *words, *options, input=text)["captures"][0]["id"]

    def stored_files(self):
        return sorted(path.name for path in self.artefacts.rglob("*") if path.is_file())


@contextlib.contextmanager
def run_fleet():
    """With a database server and a directory of its own, for use outside pytest."""
    with (
        run_database() as database,
        tempfile.TemporaryDirectory() as directory,
        contextlib.ExitStack() as stack,
    ):
        yield Fleet(database, Path(directory), stack)


def unique_service():
    return f"test-{uuid.uuid4().hex[:8]}"
