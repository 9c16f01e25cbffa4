"""Debian's Prometheus, node_exporter and promtool, on loopback."""
import contextlib
import json
import socket
import subprocess
import urllib.parse
import urllib.request

from support import ROOT, eventually, started

PROGRAMS = ROOT / "build/prometheus/usr/bin"
ALERTS = ROOT / "share/alerts.yml"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def promtool(*arguments, text=""):
    done = subprocess.run(
        [PROGRAMS / "promtool", *arguments], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return "%s:%d" % server.getsockname()


def fetch(address, path):
    with contextlib.suppress(OSError), DIRECT.open(f"http://{address}/{path}") as reply:
        return reply.read().decode()


@contextlib.contextmanager
def serving(program, *arguments):
    address = free_address()
    with started(
        PROGRAMS / program, f"--web.listen-address={address}", "--log.level=error", *arguments
    ) as server:
        eventually(lambda: server.poll() is not None or fetch(address, "metrics"))
        assert server.poll() is None
        yield address


def node_exporter(folder):
    return serving(
        "prometheus-node-exporter",
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={folder}",
    )


@contextlib.contextmanager
def prometheus(folder, exporters):
    """Gives a function from a query to its [(labels, value)]."""
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": exporters}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))

    def query(text):
        reply = fetch(address, "api/v1/query?" + urllib.parse.urlencode({"query": text}))
        found = json.loads(reply)["data"]["result"] if reply else []
        return [(each["metric"], float(each["value"][1])) for each in found]

    with serving(
        "prometheus",
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
    ) as address:
        yield query
