"""`contrace learn`: counting from labels, Baum-Welch without them, and the choice of buckets."""
import json
import math
import random
import stat

import pytest
from hidden_oracle import Model
from pytest import approx
from support import assert_refused, contrace
from traces import replay

LABELLED = "model m { label state; observe output cut 1 }"
KNOWN = Model(
    ["Low", "Middle", "High"],
    [0.6, 0.3, 0.1],
    [[0.9, 0.08, 0.02], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]],
    [[0.8, 0.15, 0.04, 0.01], [0.1, 0.6, 0.25, 0.05], [0.02, 0.08, 0.2, 0.7]],
)


@pytest.fixture
def learn(tmp_path):
    def run(text, *tables, flags=()):
        logs = [tmp_path / f"{i}.csv" for i in range(len(tables))]
        for log, table in zip(logs, tables):
            log.write_text("".join(",".join(map(str, line)) + "\n" for line in table))
        result = contrace("learn", "-e", text, "-o", run.file, *flags, *logs)
        result.model = json.loads(run.file.read_text())["models"][0] if not result.status else None
        return result

    run.file = tmp_path / "m.json"
    return run


def labelled(labels):
    return [("state", "output"), *((label, int(label == "S")) for label in labels)]


def flat(rows):
    return [number for row in rows for number in row]


@pytest.mark.parametrize("smoothing, move", [(0, 2 / 13), (1, 3 / 16)])
def test_the_reference_vector(learn, smoothing, move):
    result = learn(LABELLED, labelled("BBSSFBBBBBBBBBBBS"), flags=["--smoothing", smoothing])
    (printed,) = result.records
    assert result.model["states"] == ["B", "S", "F"]
    assert result.model["transitions"][0][1] == approx(move)
    assert printed["states"]["B"]["transitions"]["S"] == approx(move)
    assert result.model["initial"][0] == approx((1 + smoothing) / (1 + 3 * smoothing))
    assert result.model["emissions"][1][1] == approx((3 + smoothing) / (3 + 3 * smoothing))
    assert ("smoothing swamps" in result.stderr) == bool(smoothing)
    assert stat.S_IMODE(learn.file.stat().st_mode) == 0o600


def test_a_state_that_is_never_left_gets_a_uniform_row(learn):
    model = learn(LABELLED, labelled("BBS"), flags=["--smoothing", 0]).model
    assert model["transitions"] == [[0.5, 0.5], [0.5, 0.5]]


SEQUENCES = ["BBS", "SSB", "BS"]
JOINED = [(s, 0, i, int(j == 0), j) for i, run in enumerate(SEQUENCES) for j, s in enumerate(run)]
HEADER = ("state", "output", "run", "first", "time")


@pytest.mark.parametrize(
    "text, tables",
    [
        (LABELLED, [labelled(run) for run in SEQUENCES]),
        (LABELLED.replace("}", "; sequence run }"), [[HEADER, *JOINED]]),
        (LABELLED.replace("}", "; restart when first }"), [[HEADER, *JOINED]]),
        (LABELLED.replace("{", "per run {"), [[HEADER, *sorted(JOINED, key=lambda row: row[4])]]),
    ],
)
def test_no_move_is_counted_between_sequences(learn, text, tables):
    result = learn(text, *tables, flags=["--smoothing", 0])
    assert result.records[0]["sequences"] == 3
    assert result.model["initial"] == approx([2 / 3, 1 / 3])
    assert flat(result.model["transitions"]) == approx([1 / 3, 2 / 3, 1 / 2, 1 / 2])


def test_a_row_without_a_label_breaks_the_count(learn):
    result = learn(LABELLED, labelled(["B", "B", "", "S", "S"]), flags=["--smoothing", 0])
    assert result.model["transitions"] == [[1, 0], [0, 1]]
    assert result.records[0]["unlabelled"] == 1


def test_buckets_follow_cuts_and_first_matches(learn):
    text = 'model m { label s; observe amount cut 0, 500; observe note match "PAY", "^P|CHECK" }'
    rows = [(-1, "PAYROLL"), (0, "POST"), (499.5, "a CHECK"), (500, "x"), ("", "")]
    result = learn(
        text, [("s", "amount", "note"), *(("A", *r) for r in rows)], flags=["--smoothing", 0]
    )
    outputs = {0 * 4 + 0: 0.2, 1 * 4 + 1: 0.4, 2 * 4 + 2: 0.2, 3 * 4 + 3: 0.2}
    assert result.model["emissions"] == [approx([outputs.get(i, 0) for i in range(16)])]
    assert result.records[0]["states"]["A"]["observations"]["amount"] == approx(
        {"below 0": 0.2, "0 to 500": 0.4, "from 500": 0.2, "missing": 0.2}
    )


def test_buckets_are_chosen_from_the_data(learn):
    rows = [(i, 200 + 100 * (i % 3), ["get", "get", "put", '"a,\x1b"'][i % 4]) for i in range(800)]
    text = "model m { observe size; observe code; observe verb }"
    result = learn(text, [("size", "code", "verb"), *rows], flags=["--states", 1])
    assert result.model["observations"] == [
        {"of": "size", "cuts": list(range(100, 800, 100))},
        {"of": "code", "values": ["200", "300", "400"]},
        {"of": "verb", "values": ["get", "a,\x1b", "put"]},
    ]
    shown = learn(text, [("size", "code", "verb"), *rows], flags=["--states", 1, "--text"]).stdout
    assert b"100 to 200" in shown and b"Held-out log-likelihood" in shown and b"\x1b" not in shown


def test_a_common_highest_value_gets_its_own_bucket(learn):
    rows = [("ok", 100)] * 900 + [("bad", i % 37) for i in range(100)]
    model = learn("model m { label s; observe x }", [("s", "x"), *rows]).model
    assert model["observations"][0]["cuts"] == [100]


def test_a_new_code_is_not_taken_for_its_neighbour(learn):
    text = "model m { observe x }"
    learn(text, [("x",), *[(200,), (302.0,)] * 500], flags=["--states", 1])
    result = replay(
        text + "; stat s = surprise(m) ; emit s", [("x",), (302,), (500,)], "--model", learn.file
    )
    assert [record["value"] for record in result.of_type("stat")[:2]] == approx([1, 10], abs=0.05)


@pytest.mark.parametrize("no, yes", [(0, 1), ("False", "True"), ("0.0", "1.0"), ("B", "S")])
def test_labels_as_other_programs_write_them(learn, no, yes):
    text = LABELLED.replace("}", "; states B, S }")
    result = learn(text, labelled([no, no, yes, "NA", yes]), flags=["--smoothing", 0])
    assert result.model["transitions"][0] == [0.5, 0.5] and result.records[0]["unlabelled"] == 1


@pytest.mark.parametrize("seed", range(4))
def test_baum_welch_never_loses_likelihood_and_recovers_the_model(learn, seed):
    rng = random.Random(seed)
    rows = [(run, output) for run in range(300) for _, output in KNOWN.generate(rng, 200)]
    text = "model m { states Low, Middle, High; sequence run; observe output }"
    result = learn(text, [("run", "output"), *rows])
    rounds, held_out = result.records[0]["rounds"], result.records[0]["held_out"]
    assert len(rounds) > 1 and all(b >= a - 1e-7 for a, b in zip(rounds, rounds[1:]))
    assert flat(result.model["transitions"]) == approx(flat(KNOWN.transitions), abs=0.025)
    emissions = [row[:4] for row in result.model["emissions"]]
    assert flat(emissions) == approx(flat(KNOWN.emissions), abs=0.025)
    assert result.model["initial"] == approx(KNOWN.initial, abs=0.12)
    assert held_out["log_likelihood"] > held_out["chain"] > held_out["independent"]


def test_the_held_out_rows_are_judged_by_the_others(learn):
    (printed,) = learn(LABELLED, labelled("BBBBBBBBSS")).records
    # From the first eight rows, with one added to each count.
    emissions = [[9 / 11, 1 / 11, 1 / 11], [1 / 3] * 3]
    known = Model("BS", [2 / 3, 1 / 3], [[8 / 9, 1 / 9], [0.5, 0.5]], emissions)
    before, after = (
        sum(known.weight(path, outputs) for path, _ in known.paths(outputs))
        for outputs in ([0] * 8, [0] * 8 + [1, 1])
    )
    assert printed["held_out"] == approx(
        {
            "rows": 2,
            "log_likelihood": math.log(after / before) / 2,
            "chain": math.log(1 / 10 * 1 / 3) / 2,
            "independent": math.log(1 / 11),
        }
    )


def test_the_chain_is_surprised_by_known_commands_in_a_new_order(learn):
    text = "model m per user { observe command }"
    usual = [("a", command) for command in ["login", "read", "logout"] * 100]
    learn(text, [("user", "command"), *usual], flags=["--states", 1])
    log = [("user", "command"), ("b", "login"), ("c", "login"), ("b", "read"), ("c", "logout")]
    text += "; stat latest = chain_surprise(m)"
    result = replay(text, log, "--model", learn.file)
    assert [record["value"] for record in result.of_type("stat")] == approx(
        [-math.log2(101 / 105), -math.log2(1 / 105)]
    )


def test_states_asks_for_no_label_column(learn):
    result = learn(LABELLED, [("output",), *[(i % 2,) for i in range(50)]], flags=["--states", 2])
    assert result.model["states"] == ["S1", "S2"]
    assert result.model["transitions"][0][1] > 0.9


@pytest.mark.parametrize(
    "text, table, flags, phrase",
    [
        (LABELLED, labelled(""), [], "nothing to learn from"),
        (LABELLED, [], [], "nothing to learn from"),
        (LABELLED, labelled(["", ""]), [], "no row has a label"),
        (LABELLED, [("output",), (1,)], [], "no column 'state'"),
        (LABELLED.replace("}", "; states B, S }"), labelled("BSX"), [], "row 3: the label 'X'"),
        (LABELLED, labelled(range(33)), [], "at most 32"),
        (LABELLED.replace("}", "; sequence run }"), [HEADER, *JOINED[::-1]], [], "goes backwards"),
        ("model m { observe output }", labelled("B"), [], "--states N"),
        ("model m { states A; observe output }", labelled("B"), ["--states", 2], "declares 1"),
        ("stat n = count(row)", labelled("B"), [], "nothing to learn"),
        (LABELLED, labelled("B"), ["--smoothing", "-1"], "--smoothing takes"),
    ],
)
def test_bad_training_is_refused_and_keeps_the_old_model(learn, text, table, flags, phrase):
    learn.file.write_text("old")
    assert_refused(learn(text, table, flags=flags), phrase)
    assert learn.file.read_text() == "old"


def test_the_model_never_replaces_a_log_or_a_link(tmp_path):
    log, link = tmp_path / "log.csv", tmp_path / "link"
    log.write_text("state,output\n" + "B,1\n" * 9)
    link.symlink_to(tmp_path / "elsewhere")
    assert_refused(contrace("learn", "-e", LABELLED, "-o", log, log), "overwrite an input")
    assert_refused(contrace("learn", "-e", LABELLED, "-o", link, log), "no plain file")
    assert_refused(contrace("learn", "-e", LABELLED, log), "-o model.json")
