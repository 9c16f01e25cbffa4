"""The worked examples of hidden state, judged against what their generators really did."""
import subprocess
import sys

import pytest
from pytest import approx
from support import ROOT, assert_refused, build, contrace

EXAMPLES = ROOT / "examples/hidden"


def simulate(*arguments):
    command = [sys.executable, EXAMPLES / "simulate.py", *arguments]
    return subprocess.run(command, capture_output=True, check=True).stdout


def flag_times(result):
    return [flag["t"] for flag in result.of_type("flag")]


@pytest.mark.parametrize(
    "name, model, column, slack",
    [("charges", "customer", "HiddenState", 20 * 86400), ("reserve", "reserve", "Reserve", 600)],
)
def test_the_flags_are_near_those_that_the_true_states_give(tmp_path, name, model, column, slack):
    contract, learned = EXAMPLES / f"{name}.contract", tmp_path / "model.json"
    training = simulate(name, "1", "labelled")
    assert contrace("learn", "-f", contract, "-o", learned, "-", input=training).status == 0
    found = contrace("replay", "-f", contract, "--model", learned, "-", input=simulate(name, "2"))
    rules = contract.read_text().split("}")[1].replace(f"{model} ==", f"{column} ==")
    truth = contrace("replay", "-e", rules, "-", input=simulate(name, "2", "labelled"))
    for these, those in [(found, truth), (truth, found)]:
        near = [any(abs(t - u) <= slack for u in flag_times(those)) for t in flag_times(these)]
        assert len(near) > 5 and sum(near) >= 0.7 * len(near)


@pytest.fixture
def server():
    return build(EXAMPLES / "server.c")


def learn_live(folder, contract, server):
    recording, model = folder / "usual", folder / "model.json"
    recorded = contrace("-f", contract, "--record", recording, "--", server, 5000)
    assert recorded.status == 0 and "contrace learn" in recorded.stderr
    (printed,) = contrace("learn", "-f", contract, "-o", model, recording).records
    assert printed["rows"] == 5000
    return ["-f", contract, "--model", model]


def test_a_long_overload_shows_in_the_latencies(tmp_path, server):
    watch = learn_live(tmp_path, EXAMPLES / "overload.contract", server)
    live = contrace(
        *watch, "--every-row", "--record", tmp_path / "r", "--", server, 5000, "overload"
    )
    beliefs = live.of_type("belief")
    overloaded = [belief["states"]["Overloaded"] > 0.5 for belief in beliefs]
    assert sum(overloaded[2500:4000]) > 1300 and sum(overloaded[:2500]) < 1000
    assert any(beliefs[2500]["t"] < t < beliefs[4000]["t"] for t in flag_times(live))
    replayed = contrace("replay", *watch, tmp_path / "r")
    assert flag_times(replayed) == flag_times(live)
    assert replayed.summary["models"]["server"] == approx(live.summary["models"]["server"])


def test_the_intrusion_detector_singles_out_the_intruder(tmp_path, server):
    watch = learn_live(tmp_path, EXAMPLES / "intrusion.contract", server)
    assert contrace(*watch, "--", server, 5000).status == 0
    result = contrace(*watch, "--", server, 10000, "intruder")
    flags = result.of_type("flag")
    assert {flag["key"]["user"] for flag in flags} == {"user3"} and flags[0]["row"] > 5000
    audited = [event["values"]["user"] for event in result.of_type("event")]
    assert audited.count("user3") > max(50, 0.7 * len(audited))
    counts = [record["value"] for record in result.of_type("stat") if record["name"] == "requests"]
    assert (len(counts), sum(counts)) == (8, 10000)


def test_labels_and_the_order_of_calls_come_from_a_live_process(tmp_path):
    text = """event enter = call log_in; event leave = call log_out
        event serve = call handle_request
        model m on enter or leave or serve { states Early, Late; observe event; label tid != pid }
    """
    program = build(ROOT / "examples/sessions.c")
    contrace("-e", text, "--record", tmp_path / "r", "--", program)
    (printed,) = contrace(
        "learn", "-e", text, "-o", tmp_path / "m", "--smoothing", 0, tmp_path / "r"
    ).records
    assert printed["states"]["Early"]["observations"]["event"] == approx(
        {'"enter"': 3 / 8, '"serve"': 3 / 8, '"leave"': 2 / 8, "other": 0, "missing": 0}
    )
    assert_refused(contrace("-e", text, "--", program), "has to be learned first")
    assert_refused(contrace("check", "-e", "event e = call f; model m { observe e.n }"), "on EVENT")
