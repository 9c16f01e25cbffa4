"""Rules, temporal contracts and recordings, on real processes."""
import getpass
import json
import os
import signal
import time
from datetime import datetime

import pytest
from letters import NOTE, Call, play, program
from support import (
    ROOT,
    TIMEOUT,
    assert_refused,
    build,
    contrace,
    line_of,
    resume,
    running,
    tracing,
)

PAIRS = """event opens = call note when value == 1; event closes = call note when value == 2
"""
LEAK = PAIRS + "rule leak = no_response(opens, closes, 200ms) per key"


def script(*calls):
    return "".join(f"0 {c.milliseconds} {c.key} {c.value} 0 {c.word}\n" for c in calls).encode()


def start_script(target, *calls):
    resume(target)
    target.stdin.write(script(*calls))
    target.stdin.close()


def test_a_deadline_is_flagged_on_time_in_an_idle_process():
    calls = [Call(1, key, milliseconds=1 + 50 * key) for key in range(9)]
    with running(program(), "script") as target, tracing("-p", target.pid, "-e", LEAK) as tracer:
        start_script(target, *calls, Call(milliseconds=5000))
        delays = []
        for key in range(9):
            flag = tracer.next_record()
            delays.append(time.time() - datetime.fromisoformat(flag["time"]).timestamp())
            assert (flag["key"], flag["incomplete"], "row" in flag) == ({"key": key}, False, False)
        assert tracer.interrupt().status == 1
    assert 0 <= sorted(delays)[len(delays) // 2] < 0.02


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
def test_a_flag_can_kill(dry_run):
    result = play(LEAK + " { kill }", [Call(1, 7), Call(milliseconds=800)], *dry_run)
    (flag,) = result.of_type("flag")
    assert (flag["responses"]["kill"] == "applied", result.summary.get("signal")) == (
        (False, None) if dry_run else (True, signal.SIGKILL)
    )


def test_a_dropped_closing_row_never_causes_a_response(tmp_path):
    text = """event opens = call note when value == 0
    event closes = call note when value == 399999
    event filler = call note; stat all = fold(0, all + wide) on filler
    rule leak = no_response(opens, closes, 2s) { kill }"""
    with running(
        program(), "numbered_then_idle", env={"COUNT": "400000", "THREADS": "1"}
    ) as target:
        with tracing("-p", target.pid, "-e", text, "--record", tmp_path / "run") as tracer:
            tracer.process.send_signal(signal.SIGSTOP)
            resume(target)
            assert target.stdout.readline() == b"paused\n"
            tracer.process.send_signal(signal.SIGCONT)
            flag = tracer.next_record()
            assert tracer.interrupt().summary["losses"]["row_ring_full"] > 0
        assert (flag["rule"], flag["incomplete"]) == ("leak", True)
        assert flag["responses"] == {"kill": "failed"}
        resume(target)
        assert target.wait(TIMEOUT) == 0
    replayed = contrace("replay", "-e", text, tmp_path / "run")
    assert [flag["incomplete"] for flag in replayed.of_type("flag")] == [True]
    assert replayed.summary["lost"] > 0


def test_attaching_raises_nothing_about_what_came_before():
    text = PAIRS + "rule r = too_few_before(closes, opens, 1, 1min)"
    assert len(play(text, [Call(2)]).of_type("flag")) == 1
    with running(program(), "script") as target, tracing("-p", target.pid, "-e", text) as tracer:
        start_script(target, Call(2))
        result = tracer.result()
    assert (result.status, result.of_type("flag"), result.summary["rows"]) == (0, [], 1)


def test_a_temporal_violation_shows_its_context_and_history(tmp_path):
    text = f"""contract note {{
        pre after_one: Always(value == 2 implies prev (value == 1))
        context env, res, env.HOME
        trace 2
        runningsum total = value
        runningavg usual = value
        on violation {{ log "{tmp_path}/found" }}
    }}"""
    found = play(text, [Call(1), Call(2), Call(7), Call(2), Call(milliseconds=100)]).violation
    values = found["values"]
    assert (found["check"], found["row"], values["total"], values["usual"]) == (
        "after_one",
        4,
        12,
        3,
    )
    assert (values["env.user"], values["env.HOME"]) == (getpass.getuser(), os.environ["HOME"])
    assert values["res.rss"] > 0 and values["res.threads"] >= 1
    assert [row["values"]["value"] for row in found["trace"]] == [7, 2]
    assert found["site"]["line"] == line_of("letters.c", "note(line->key")
    assert json.loads((tmp_path / "found").read_text()) == found


def test_what_is_owed_is_a_violation_at_exit_and_provisional_at_detach():
    text = "contract note { pre Sometime(value == 2); on violation { kill } }"
    ended = play(text, [Call(1)])
    assert (ended.status, ended.violation["provisional"]) == (1, False)
    with running(program(), "script") as target, tracing("-p", target.pid, "-e", text) as tracer:
        detached = tracer.interrupt()
        assert (detached.status, detached.violation["provisional"]) == (0, True)
        assert target.poll() is None


def test_a_violation_hides_the_targets_strings_unless_asked():
    text = 'contract note { pre Always(not (word contains "cre") and next true) }'
    assert b"secret" not in play(text, [Call(word="secret")]).stdout
    assert play(text, [Call(word="secret")], "--show-data").violation["values"]["word"] == "secret"


RECORDED = (
    LEAK
    + "\n"
    + NOTE
    + """mon rising = Always(e.value != 3 or prev (e.value == 2))
    alarm wide = e when e.wide > 9223372036854775807
    stat words = count(e) per word
    contract note { pre small: value < 4 }"""
)
CALLS = [
    Call(1, 5),
    Call(1, 6, "caf\xe9"),
    Call(2, 6, wide=2**64 - 1),
    Call(3, word="x" * 300),
    Call(3, word="NULL"),
    Call(4, milliseconds=500),
]


def verdicts(result):
    return sorted(
        json.dumps(
            {
                name: value
                for name, value in record.items()
                if record["type"] != "stat" or name not in ("t", "time")
            }
        )
        for record in result.records
        if record["type"] in ("flag", "violation", "stat")
    )


def test_a_recording_replays_with_the_same_verdicts(tmp_path):
    live = play(RECORDED, CALLS, "--record", tmp_path / "run")
    replayed = contrace("replay", "-e", RECORDED, tmp_path / "run")
    assert (live.summary["flags"], live.summary["violations"]) == (2, 2)
    assert verdicts(replayed) == verdicts(live)
    assert (replayed.status, replayed.checks) == (live.status, live.checks)


def test_a_recording_of_format_1_opens():
    result = contrace("replay", "-e", RECORDED, ROOT / "tests/data/format_1.recording")
    assert (result.summary["flags"], result.summary["violations"], result.stderr) == (2, 2, "")


def test_a_recording_takes_new_rules_and_says_what_it_lacks(tmp_path):
    path = tmp_path / "run"
    play(NOTE + "emit e", CALLS, "--record", path)
    other = contrace("replay", "-e", NOTE + "alarm a = e when e.value + e.key == 8", path)
    assert [flag["row"] for flag in other.of_type("flag")] == [3]
    assert_refused(contrace("replay", "-e", NOTE + "stat s = sum(e.uid)", path), "recorded")
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b'{"type":"end"') - 9])
    assert contrace("replay", "-e", NOTE, path).summary["losses"] == {"cut_recording": 1}
    path.write_bytes(whole.replace(b'"version":1', b'"version":2'))
    assert_refused(contrace("replay", "-e", NOTE, path), "version 2")


def test_one_file_of_requirements_serves_a_process_and_a_log(tmp_path):
    rules = tmp_path / "rules.contract"
    rules.write_text("rule r = too_many_in_scope(opens, opens, closes, 0) per key\n")
    events = "event opens = row when value == 1; event closes = row when value == 2"
    live = play(PAIRS, [Call(1), Call(1), Call(2)], "-f", rules)
    logged = contrace("replay", "-e", events, "-f", rules, "-", input=b"key,value\n0,1\n0,1\n0,2\n")
    assert [flag["row"] for run in (live, logged) for flag in run.of_type("flag")] == [3, 3]


@pytest.mark.parametrize(
    "name",
    "descriptor_leak double_free long_lock check_then_use missed_heartbeat "
    "strcpy_published strcpy_capacity".split(),
)
def test_an_example_tells_right_from_wrong(name):
    command = [
        "-f",
        ROOT / f"examples/{name}.contract",
        "--",
        build("mistakes.c", "-O2 -g -w"),
        name,
    ]
    right, wrong = contrace(*command), contrace(*command, env={"WRONG": "1"})
    assert right.status == 0, right
    assert (wrong.status, wrong.summary["flags"] + wrong.summary["violations"]) == (1, 1)


def test_the_example_of_login_bursts():
    log = "Time,Content\n" + "".join(
        f"10:00:{second:02},Failed password for root from 10.0.0.{second % 2} port 22\n"
        for second in range(11)
    )
    example = ROOT / "examples/login_bursts.contract"
    flags = contrace("replay", "-f", example, "-", input=log.encode()).of_type("flag")
    assert [(flag["key"], flag["row"]) for flag in flags] == [({"ip": "10.0.0.0"}, 11)]


@pytest.mark.parametrize("pattern, killed", [("function:play", False), ("file:other.c", True)])
def test_a_suppressed_temporal_violation_runs_no_response(tmp_path, pattern, killed):
    (tmp_path / "known").write_text(pattern)
    text = "contract note { pre Always(prev true and value > 0); on violation { kill } }"
    result = play(text, [Call(0), Call(1, milliseconds=500)], "--suppress", tmp_path / "known")
    assert (result.status, result.summary["suppressed"]) == ((1, 0) if killed else (0, 1))
    assert ("signal" in result.summary) == killed


def test_a_rule_refuses_a_sampled_event():
    text = "event e = call note sample 0.5\nrule r = too_far(e, 1s)"
    assert_refused(contrace("check", "-e", text), "sampled")


def test_no_output_overwrites_an_input_or_another_output(tmp_path):
    log = tmp_path / "log"
    log.write_text("x\n1\n")
    assert_refused(contrace("replay", "-e", "mon m = x > 0", "-o", log, log), "overwrite")
    assert_refused(play(NOTE, [], "-o", log, "--record", log), "its own file")
    assert log.read_text() == "x\n1\n"


def test_no_output_overwrites_a_contract_or_a_named_log(tmp_path):
    path = tmp_path / "file"
    path.write_text(NOTE)
    assert_refused(play("", [], "-f", path, "--record", path), "overwrite")
    assert_refused(play(LEAK + f' {{ log "{path}" }}', [], "-o", path), "its own file")
    assert path.read_text() == NOTE


def test_a_replay_suppresses_as_the_live_run_would_and_judges_no_new_check(tmp_path):
    text = "contract note { pre value < 4; pre later: Always(value < 4) }"
    (tmp_path / "known").write_text("function:play")
    live = play(text, [Call(5)] * 3, "--record", tmp_path / "run")
    assert verdicts(contrace("replay", "-e", text, tmp_path / "run")) == verdicts(live)
    quiet = contrace("replay", "-e", text, "--suppress", tmp_path / "known", tmp_path / "run")
    assert (quiet.status, quiet.violations, quiet.summary["suppressed"]) == (0, [], 6)
    other = contrace("replay", "-e", "contract note { pre value < 3 }", tmp_path / "run")
    assert_refused(other, "without this check")


def test_a_suppressed_rule_does_not_kill(tmp_path):
    (tmp_path / "known").write_text("contract:leak")
    calls = [Call(1), Call(milliseconds=500)]
    result = play(LEAK + " { kill }", calls, "--suppress", tmp_path / "known")
    assert (result.status, result.summary["suppressed"], result.summary["flags"]) == (0, 1, 0)
