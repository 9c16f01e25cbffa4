"""--metrics, as Prometheus and its tools read it."""
import contextlib
import json
import re
import stat
import subprocess

import pytest
from letters import NOTE, Call, play, program
from prometheus import ALERTS, fetch, node_exporter, prometheus, promtool
from steering_cases import SHORT, victims
from support import CONTRACE, TIMEOUT, assert_refused, contrace, eventually, started

STATISTICS = (
    NOTE
    + """stat total = sum(e.value) per key; stat notes = count(e) per word
    stat spread = histogram(e.value); stat usual = mode(e.word); stat best = top(e.value, 2)
    alarm big = e when e.value > 900
    contract note { pre small: value < 1000 }"""
)


def samples(path):
    """{name and labels: value}, without the labels that all of them have."""
    lines = path.read_text().splitlines() if path.exists() else []
    pairs = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    return {re.sub(r'\{(host="[^"]*",)?watch="[^"]*",?', "{", n): float(v) for n, v in pairs}


def test_one_query_adds_up_two_hosts(tmp_path):
    scripts = {
        "one": [Call(5, 1), Call(7, 2), Call(1000, 3), Call(-4, 4)],
        "two": [Call(100, 1, 'a"b\\c'), Call(6, 2, "caf\xe9"), Call(70000, 9), Call(1000, 9)],
    }
    values = [call.value for calls in scripts.values() for call in calls]
    with contextlib.ExitStack() as stack:
        exporters = []
        for host, calls in scripts.items():
            (tmp_path / host).mkdir()
            path = tmp_path / host / "shop.prom"
            play(STATISTICS, calls, "--host", host, "--metrics", path, "--metrics-keys", 3)
            promtool("check", "metrics", text=path.read_text())
            exporters.append(stack.enter_context(node_exporter(path.parent)))
        # A second watch on one host, whose statistic has the same name and another type.
        other = ["-e", "stat total = count(row) per x", "--metrics", tmp_path / "one/log.prom"]
        contrace("replay", *other, "-", input=b"x\n1\n")
        query = stack.enter_context(prometheus(tmp_path, exporters))

        def value(text):
            ((_, only),) = query(text)
            return only

        eventually(lambda: len(query('ALERTS{alertname="ContraceViolation"}')) == 2)
        assert value("sum(node_textfile_scrape_error)") == 0
        assert value('sum(contrace_stat_value{stat="total"})') == sum(values)
        assert value('sum(contrace_stat_total{stat="total"})') == 1
        assert value('sum(contrace_calls_total{function="note"})') == len(values)
        assert value('sum(contrace_flags_total{rule="big"})') == 3
        assert {m["host"]: n for m, n in query("contrace_violations_total > 0")} == dict(
            one=1, two=2
        )
        buckets = query("sum by (le) (contrace_stat_distribution_bucket)")
        assert len(buckets) == 67
        for labels, count in buckets:
            assert count == sum(each <= float(labels["le"]) for each in values)
        words = query('contrace_stat_total{stat="notes",host="two"}')
        assert {labels["key_word"] for labels, _ in words} == {'a"b\\c', "caf\\xe9", "-"}


def test_the_file_is_whole_and_current_while_the_target_runs(tmp_path):
    path = tmp_path / "live.prom"
    arguments = ["-e", STATISTICS, "--metrics", path, "--every", "10ms", "-o", "/dev/null"]
    with started(CONTRACE, *arguments, "--", program(), "script") as tracer:
        first = eventually(lambda: samples(path))
        assert (first["contrace_running{}"], first["contrace_violations_total{}"]) == (1, 0)
        writes = set()

        def has_been_replaced():
            with path.open() as file:
                assert file.read().splitlines()[-1].startswith("contrace_stat_")
            writes.add(path.stat().st_mtime_ns)
            return len(writes) > 10

        with path.open() as old:
            before = old.read()
            eventually(has_been_replaced)
            assert old.seek(0) == 0 and old.read() == before
        tracer.stdin.write(b"0 0 1 1000 0 word\n0 600000 1 1 0 late\n")
        tracer.stdin.close()
        eventually(lambda: samples(path)['contrace_flags_total{rule="big"}'] == 1)
        eventually(lambda: samples(path)["contrace_violations_total{}"] == 1)
        assert samples(path)["contrace_running{}"] == 1
        tracer.terminate()
        assert tracer.wait(TIMEOUT) == 1
    assert samples(path)["contrace_running{}"] == 0
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_mode & stat.S_IROTH


def test_keys_beyond_the_cap_are_counted_and_those_within_it_stay(tmp_path):
    path = tmp_path / "log.prom"
    text = "stat n = count(row) per k; stat high = max(v) per k; stat h = histogram(v) per k"
    arguments = ["-e", text, "--metrics", path, "--metrics-keys", 2, "--every", "50ms"]
    with started(CONTRACE, "replay", *arguments, "-") as replay:
        replay.stdin.write(b"time,k,v\n0,x,1\n0,y,2\n")
        eventually(lambda: samples(path).get("contrace_rows_total{}") == 2)
        replay.stdin.write(b"0,a,3\n0,b,4\n0,b,5\n0,y,6\n")
        eventually(lambda: samples(path)["contrace_rows_total{}"] == 6)
    assert {
        'contrace_stat_total{stat="n",key_k="x"}': 1,
        'contrace_stat_total{stat="n",key_k="y"}': 2,
        'contrace_stat_total{stat="n",overflow="true"}': 3,
        'contrace_stat_value{stat="high",key_k="y"}': 6,
        'contrace_stat_distribution_bucket{stat="h",overflow="true",le="3"}': 1,
        'contrace_stat_distribution_count{stat="h",overflow="true"}': 3,
        'contrace_stat_left_out{stat="n"}': 2,
        'contrace_stat_left_out{stat="high"}': 2,
    }.items() <= samples(path).items()
    assert 'key_k="a"' not in path.read_text()


def test_any_key_stays_one_label(tmp_path):
    words = ['"} 1\nforged 1', "back\\", "\x1b[2J", "é", "\\x1b[2J"]
    text = """stat nCount = count(row) per le, UserName, UserName + 1, UserName - 1
        stat best = top(le, 9); stat low = min(UserName) per le; stat share = mean(UserName) / 3
        stat open = count(row) from row for 1s"""
    path = tmp_path / 'a"b.prom'
    rows = "".join(json.dumps({"time": 0, "le": word, "UserName": 1}) + "\n" for word in words)
    result = contrace(
        "replay", "-e", text, "--host", 'h"\n', "--metrics", path, "-", input=rows.encode()
    )
    assert result.status == 0, result.stderr
    promtool("check", "metrics", text=path.read_text())
    with node_exporter(tmp_path) as address:
        served = fetch(address, "metrics")
    assert "node_textfile_scrape_error 0" in served and "\nforged" not in served
    counts = re.findall(r"^contrace_stat_total\{.* (\d+)$", served, re.M)
    assert sorted(counts) == ["1", "1", "1", "2"]
    assert re.search(r'^contrace_stat_left_out\{.*stat="low".* 1$', served, re.M)
    assert re.search(r"^contrace_stat_open_intervals\{.* 5$", served, re.M)


def test_losses_and_what_they_spoil_are_metrics(tmp_path):
    text, path = "stat n = count(row) per k", tmp_path / "m"
    contrace("replay", "-e", text, "--table-size", 1, "--metrics", path, "-", input=b"k\n1\n2\n3\n")
    assert samples(path)['contrace_lost_total{cause="table_full"}'] == 2
    assert samples(path)['contrace_stat_incomplete{stat="n"}'] == 1


def test_a_folder_that_goes_away_gives_a_warning_and_a_failure(tmp_path):
    path = tmp_path / "folder/m.prom"
    path.parent.mkdir()
    arguments = ["-e", "stat n = count(row)", "--metrics", path, "--every", "10ms", "-"]
    with started(CONTRACE, "replay", *arguments, stderr=subprocess.PIPE) as replay:
        replay.stdin.write(b"time\n0\n")
        eventually(path.exists)
        path.parent.rename(tmp_path / "elsewhere")
        assert b"stale" in replay.stderr.readline()
        stdout, stderr = replay.communicate()
    assert (replay.returncode, stderr.count(b"cannot write")) == (2, 1) and b"summary" in stdout


@pytest.mark.parametrize("option", ["--metrics", "--sarif"])
def test_a_bad_path_is_refused_and_a_bad_job_leaves_the_file(tmp_path, option):
    log, old = tmp_path / "log.csv", tmp_path / "old"
    log.write_text("x\n1\n")
    old.write_text("kept")
    job = ["replay", "-e", "stat s = sum(x)", log]
    assert_refused(contrace(*job, option, tmp_path / "no/such"), "cannot write")
    assert_refused(contrace(*job, option, log), "overwrite an input")
    assert_refused(contrace(*job, option, old, "-o", old), "two outputs")
    assert_refused(contrace(*job, option, tmp_path), "no plain file")
    assert_refused(contrace("list", option, old), option)
    assert_refused(contrace("-e", "contract nowhere { pre true }", option, old, "-p", 2**22 + 1))
    assert old.read_text() == "kept" and len(list(tmp_path.iterdir())) == 2


def test_each_alert_fires_when_it_should(tmp_path):
    series = {
        'contrace_violations_total{host="a"}': "0x20 1x30",
        'contrace_violations_total{host="b"}': "_x20 1x30",
        'contrace_flags_total{host="a"}': "0x20 1x30",
        'contrace_lost_total{host="a"}': "0x20 1x30",
        'contrace_running{host="a"}': "1x20 0x30",
        'contrace_running{host="b"}': "1x50",
        'contrace_updated_timestamp_seconds{host="a"}': "0+60x20 1200x30",
        'contrace_updated_timestamp_seconds{host="b"}': "0+60x20 1200x30",
    }
    firing = {
        "15m": [],
        "24m": ["Violation a", "Violation b", "Flag a", "Losing a"],
        "45m": ["Stopped a", "Stale b"],
    }
    checks = [
        {
            "expr": 'sum by (alertname, host) (ALERTS{alertstate="firing"})',
            "eval_time": time,
            "exp_samples": [
                {"labels": '{alertname="Contrace%s",host="%s"}' % tuple(each.split()), "value": 1}
                for each in alerts
            ],
        }
        for time, alerts in firing.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", tmp_path / "test.yml")


def test_responses_are_counted(tmp_path):
    arguments = ["-e", SHORT, "--on-violation", "skip", "--metrics", tmp_path / "run.prom"]
    contrace(*arguments, "--", victims(), "copies", env={"ROUNDS": "8"})
    found = samples(tmp_path / "run.prom")
    assert found["contrace_prevented_total{}"] == 8
    assert found['contrace_responses_total{outcome="applied",response="skip"}'] == 8
