"""A small fleet in namespaces of its own, and the faults that can befall it.

It takes over the network and the mounts of the calling process, which must have new ones.
"""

import contextlib
import os
import shutil
import signal
import struct
import subprocess
import time

from bucket import Minio
from dotnet import STEADY
from fleet import Database, Fleet, unique_service
from native import build
from procfs import children_of
from product import CLI, SANITIZER_STATUS, environment, wait_until
from wraps import namespaces

HOSTS = (1, 2)
SLOW_TO_READ = "main;a;b;c;d 1\n" * 300_000
JUMPS_S = (-7200, -600, 600, 7200, 26 * 3600)


def shell(script, wrap=()):
    subprocess.run([*wrap, "sh", "-ec", script], check=True)


def kill_all(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class World:
    """Two collectors, PostgreSQL and MinIO here, and two hosts behind cables, each with an app."""

    def __init__(self, directory, stack):
        self.directory, self.stack = directory, stack
        self.skews, self.disks = [], {}
        directory.chmod(0o755)
        self.shim = shutil.copy(build("skew.c", "-shared", "-fPIC"), directory)
        shell("ip link set lo up; ip address add 10.77.0.1/32 dev lo")
        self.database = Database(self.add_disk("postgres", "400M"), env=self.skewed("postgres"))
        stack.callback(self.database.stop)
        self.minio = Minio(self.add_disk("s3", "2G"))
        stack.callback(lambda: self.minio.kill())

        self.bucket = self.minio.create_bucket()
        place = f"s3://{self.bucket}/fleet"
        self.fleet = Fleet(self.database, directory, stack, env=self.minio.env(), artefacts=place)
        self.fleet.collector.stop()
        scratch = {"TMPDIR": self.add_disk("scratch", "200M")}
        self.collectors = [
            self.fleet.add_collector(
                f"10.77.0.1:{port}", env=self.minio.env() | scratch | self.skewed(f"at-{port}")
            )
            for port in (7470, 7480)
        ]
        self.fleet.url = ",".join(collector.url for collector in self.collectors)
        self.fleet.trust()
        self.selector = f"service={unique_service()}"
        self.apps, self.agents = zip(*map(self.add_host, HOSTS), strict=True)
        self.fleet.wait_for_processes(self.selector, len(HOSTS))

    def add_disk(self, name, size):
        path = self.disks[name] = self.directory / name
        path.mkdir()
        shell(f"mount -t tmpfs -o size={size},mode=755 none {path}")
        self.stack.callback(shell, f"umount --lazy {path}")
        return path

    def skewed(self, name):
        """The environment of a program with a clock of its own."""
        path = self.directory / f"{name}.skew"
        path.write_bytes(bytes(8))
        self.skews.append(path)
        sanitizer = f"exitcode={SANITIZER_STATUS}:verify_asan_link_order=0"
        return {"LD_PRELOAD": self.shim, "SKEW_FILE": str(path), "ASAN_OPTIONS": sanitizer}

    def add_host(self, number):
        data = self.add_disk(f"agent-{number}", "300M")
        inside, pid = self.stack.enter_context(namespaces("pid", "mount", "net"))
        shell(
            f"ip link add wire{number} type veth peer name wire netns {pid};"
            f"ip address add 10.77.{number}.1/24 dev wire{number}; ip link set wire{number} up"
        )
        shell(
            f"ip address add 10.77.{number}.2/24 dev wire; ip link set wire up;"
            f"ip route add 10.77.0.1 via 10.77.{number}.1",
            inside,
        )
        service = self.selector.partition("=")[2]
        app = self.fleet.add_app("light", service=service, env=STEADY, wrap=inside)
        name = f"web-{number}"
        return app, self.fleet.add_agent(name, wrap=inside, data=data, env=self.skewed(name))

    def await_workers(self):
        """Gives the workers that are reading a slow import, once there are any."""
        (self.directory / "slow").write_text(SLOW_TO_READ)
        command = [CLI, "import", self.directory / "slow"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=environment(**self.fleet.env()), **quiet) as importing:
            workers = []
            while not workers and importing.poll() is None:
                workers = [pid for each in self.collectors for pid in children_of(each.pid)]
                time.sleep(0.002)
            importing.kill()
        return workers

    def kill_database(self):
        server = self.database.server
        os.kill(server.pid, signal.SIGSTOP)
        kill_all([*children_of(server.pid), server.pid])
        server.wait()

    def revive_database(self):
        """A full disk can end it too."""

        def answers():
            if self.database.server.poll() is not None:
                self.database.start()
            return self.database.is_ready()

        wait_until(answers, "PostgreSQL")


# Each fault lasts as long as its block. `choose` picks one of a sequence.


@contextlib.contextmanager
def killed_agent(world, choose):
    agent = choose(world.agents)
    agent.kill()
    yield
    agent.start(wait=False)


@contextlib.contextmanager
def killed_collector(world, choose):
    collector = choose(world.collectors)
    collector.kill()
    yield
    collector.start()


@contextlib.contextmanager
def killed_worker(world, choose):
    kill_all(wait_until(world.await_workers, "a worker", timeout=300))
    yield


@contextlib.contextmanager
def killed_database(world, choose):
    world.kill_database()
    yield
    world.revive_database()


@contextlib.contextmanager
def killed_bucket(world, choose):
    world.minio.kill()
    yield
    world.minio.start()


@contextlib.contextmanager
def partition(world, choose):
    """What goes to the host vanishes, and nobody is told."""
    host = f"10.77.{choose(HOSTS)}.2"
    shell(f"ip route add blackhole {host}")
    yield
    shell(f"ip route del blackhole {host}")


@contextlib.contextmanager
def full_disk(world, choose):
    disk = world.disks[choose(sorted(world.disks))]
    size = shutil.disk_usage(disk).total
    shell(f"mount -o remount,size={max(shutil.disk_usage(disk).used, 4096) + 65536} {disk} || true")
    yield
    shell(f"mount -o remount,size={size} {disk}")
    world.revive_database()


@contextlib.contextmanager
def clock_jump(world, choose):
    with choose(world.skews).open("r+b", buffering=0) as skew:
        os.pwrite(skew.fileno(), struct.pack("q", choose(JUMPS_S)), 0)
        yield
        os.pwrite(skew.fileno(), bytes(8), 0)


FAULTS = (
    killed_agent,
    killed_collector,
    killed_worker,
    killed_database,
    killed_bucket,
    partition,
    full_disk,
    clock_jump,
)
