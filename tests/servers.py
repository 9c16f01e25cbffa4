"""Servers on loopback, each with its load. They run as nobody, with planted.c preloaded."""
import contextlib
import functools
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import BUILD, PROGRAMS, ROOT, TIMEOUT, build, started, tracing, eventually

UNPACKED = ROOT / "build/servers"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}

NGINX_CONF = """daemon off; worker_processes 2; pid nginx.pid; error_log stderr warn;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    limit_req_zone $request_id zone=seen:64k rate=1000r/s;
    server {{
        listen 127.0.0.1:{port};
        root .;
        location / {{ limit_req zone=seen; rewrite ^/(.*)$ /page.html?from=$1 break; }}
    }}
}}
"""


@functools.cache
def build_go(source):
    program = BUILD / "targets" / os.environ.get("PYTEST_XDIST_WORKER", "main") / Path(source).stem
    env = {**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_CFLAGS": "-O2 -g -fno-builtin"}
    subprocess.run(["go", "build", "-o", program, PROGRAMS / source], env=env, check=True)
    return program


def output_of(*command, timeout=TIMEOUT, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert done.returncode == 0, done
    return done.stdout + done.stderr


class Server:
    """One that speaks HTTP. A subclass gives its command."""

    compiler = "gcc"
    preloads = []

    def __init__(self, folder):
        self.folder = folder
        self.password = secrets.token_hex()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]

    def copy(self, path, name=""):
        """The checkout may be closed to nobody."""
        return shutil.copy(path, self.folder / name)

    def is_up(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def load(self, seconds, *options):
        """Gives the number of requests, of which none has failed."""
        url = f"http://127.0.0.1:{self.port}/a/page"
        report = output_of(
            "wrk",
            "-t1",
            "-c4",
            f"-d{seconds}",
            "--timeout=60",
            *options,
            url,
            timeout=seconds + TIMEOUT,
        )
        assert "errors" not in report and "Non-2xx" not in report, report
        return int(re.search(r"(\d+) requests in", report)[1])

    def plant(self):
        with open(self.folder / "trigger", "r+") as trigger:
            trigger.write("1")

    def has_overflowed(self):
        return (self.folder / "trigger").read_text() == "3"


class Nginx(Server):
    def command(self):
        (self.folder / "page.html").write_text("<p>A page.</p>\n" * 50)
        (self.folder / "nginx.conf").write_text(NGINX_CONF.format(port=self.port))
        nginx = self.copy(UNPACKED / "nginx/usr/sbin/nginx")
        return [nginx, "-p", self.folder, "-e", "stderr", "-c", "nginx.conf"]


class Redis(Server):
    def command(self):
        """One binary is the server or a checker, by its name. The saves make it fork."""
        redis = self.copy(UNPACKED / "redis-tools/usr/bin/redis-check-rdb", "redis-server")
        settings = f"bind 127.0.0.1\nport {self.port}\nrequirepass {self.password}\nsave 1 1\n"
        (self.folder / "redis.conf").write_text(settings)
        return [redis, "redis.conf"]

    def load(self, seconds):
        command = [UNPACKED / "redis-tools/usr/bin/redis-benchmark", "-h", "127.0.0.1"]
        command += ["-p", self.port, "-a", self.password, *"-c 4 -n 200 -r 9999 -d 100".split()]
        end, requests = time.monotonic() + seconds, 0
        while time.monotonic() < end:
            report = output_of(*command, "--csv", "-t", "set,get,incr,lpush,lpop,hset,zadd,mset")
            assert "rror" not in report and len(report.splitlines()) == 9, report
            requests += 8 * 200
        return requests


class Postgres(Server):
    def command(self):
        skipped = shutil.ignore_patterns("bitcode", "doc", "locale", "man")
        shutil.copytree(UNPACKED / "postgresql-15/usr", self.folder / "usr", ignore=skipped)
        self.bin = self.folder / "usr/lib/postgresql/15/bin"
        (self.folder / "password").write_text(self.password)
        initdb = [self.bin / "initdb", "-N", "-Upostgres", "-Amd5", "--pwfile=password"]
        output_of(*initdb, "--no-locale", "data", cwd=self.folder, **NOBODY)
        return [self.bin / "postgres", "-Ddata", "-F", "-h127.0.0.1", f"-p{self.port}", "-k", ""]

    def pgbench(self, *options):
        address = ["-h127.0.0.1", f"-p{self.port}", "-Upostgres"]
        env = {"PGPASSWORD": self.password, "PGDATABASE": "postgres"}
        return output_of(self.bin / "pgbench", *address, *options, env=env)

    def is_up(self):
        if "ready to accept" not in (self.folder / "log").read_text():
            return False
        self.pgbench("--initialize")
        return True

    def load(self, seconds):
        report = self.pgbench("-c2", f"-T{seconds}")
        assert "failed transactions: 0 " in report, report
        return int(re.search(r"actually processed: (\d+)", report)[1])


class Cxx(Server):
    def command(self):
        return [self.copy(build("cxx_server.cc", "-O2 -g", "g++")), self.port]


class CxxOnJemalloc(Cxx):
    preloads = ["libjemalloc.so.2"]


class Go(Server):
    def command(self):
        return [self.copy(build_go("go_server.go")), self.port]


class Musl(Server):
    compiler = "musl-gcc"

    def command(self):
        return [self.copy(build("c_server.c", "-O2 -g", self.compiler)), self.port]


SERVERS = {
    "nginx": Nginx,
    "Redis": Redis,
    "PostgreSQL": Postgres,
    "C++": Cxx,
    "C++ on jemalloc": CxxOnJemalloc,
    "Go": Go,
    "musl": Musl,
}


@contextlib.contextmanager
def serving(kind):
    with tempfile.TemporaryDirectory() as name, open(Path(name, "log"), "w") as log:
        server = kind(Path(name))
        (server.folder / "trigger").write_text("0")
        for path in server.folder, server.folder / "trigger":
            os.chown(path, NOBODY["user"], NOBODY["group"])
        planted = server.copy(build("planted.c", "-O2 -g -w -shared -fPIC", kind.compiler))
        env = {"LD_PRELOAD": " ".join([planted, *kind.preloads]), "PLANTED": f"{name}/trigger"}
        options = {"cwd": name, "stdout": log, "stderr": log, "start_new_session": True, **NOBODY}
        with started(*server.command(), env=env, **options) as process:
            server.pid = process.pid
            try:
                eventually(lambda: process.poll() is not None or server.is_up())
                assert process.poll() is None, Path(log.name).read_text()
                yield server
                assert process.poll() is None, Path(log.name).read_text()
            finally:
                # To nginx and PostgreSQL, this means to end their children too.
                process.terminate()
                process.wait(TIMEOUT)


@contextlib.contextmanager
def under_load(server):
    """Keeps requests coming, from before the body until after it."""
    is_wanted = True

    def keep_loading():
        while is_wanted:
            server.requests += server.load(1)

    server.requests = 0
    with ThreadPoolExecutor(1) as pool:
        loader = pool.submit(keep_loading)
        try:
            time.sleep(0.3)
            yield
        finally:
            is_wanted = False
            loader.result()


def trace_under_load(server, heap, seconds, plants=False):
    """Attaches and detaches while requests pour in, with the whole family and no budget."""
    with under_load(server), tracing("-p", server.pid, "--heap", heap, "--budget=off") as tracer:
        time.sleep(seconds)
        if plants:
            server.plant()
            eventually(server.has_overflowed)
        return tracer.interrupt()
