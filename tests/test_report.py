"""`contrace report` in a browser, against `replay`, the rules' definitions and the log itself."""
import json
import os
import random
import re
import resource
import signal
import subprocess
from xml.etree import ElementTree

import pytest
import rule_oracle
from browser import chromium
from letters import Call, play
from pytest import approx
from report_page import Page
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from support import ROOT, assert_refused, build, contrace, line_of
from traces import EVENTS, Row, parse

LEAK = EVENTS + "rule leak = no_response(P, Q, 5s) per data\n"


@pytest.fixture(scope="module")
def tab():
    with chromium() as opened:
        yield opened


@pytest.fixture
def audit(tab, tmp_path):
    """Gives the page, and what `replay` prints for the same arguments."""

    def run(*arguments, focus=(), **options):
        path = tmp_path / f"{len(list(tmp_path.glob('*.html')))}.html"
        made = contrace("report", "-o", path, *focus, *arguments, **options)
        replayed = contrace("replay", *arguments, **options)
        assert (made.records, made.status, made.stderr) == (
            [replayed.summary],
            replayed.status,
            replayed.stderr,
        )
        return Page(tab, path), replayed

    yield run
    # An error in the script, or an attempt to load something, would be here.
    assert tab.get_log("browser") == []


def log_of(folder, rows):
    lines = [f"{row.time},{row.labels},{row.data},note {i}\n" for i, row in enumerate(rows, 1)]
    (folder / "log.csv").write_text("time,labels,data,note\n" + "".join(lines))
    return folder / "log.csv"


def random_rows(count, keys, labels="PQ"):
    rng, time, rows = random.Random(count), 0, []
    for _ in range(count):
        chosen = "".join(label for label in labels if rng.random() < 0.4)
        rows.append(Row(chosen or "-", time, rng.choice(keys)))
        time += rng.randrange(3)
    return rows


def flags_of(result, name):
    return [r for r in result.records if name in (r.get("rule"), r.get("contract"))]


def unanswered_steps(rows, key, limit):
    """By the rule's definition: each step's row or None, its time, and the deadlines left."""
    waiting = []
    for number, row in enumerate([*rows, Row("-", rows[-1].time + 0.5)], 1):
        while waiting and waiting[0] < row.time:
            yield None, waiting.pop(0), list(waiting)
        if row.data == key and row.labels != "-":
            waiting = [] if "Q" in row.labels else waiting
            if "P" in row.labels and row.time + limit not in waiting:
                waiting.append(row.time + limit)
            yield number, row.time, list(waiting)


def test_the_three_views_agree_with_replay_at_every_step(audit, tmp_path):
    rows = random_rows(70, "ab")
    page, replayed = audit("-e", LEAK, log_of(tmp_path, rows))
    assert "every row, and every step" in page.find("#omissions").text
    page.visit("leak")
    for key in "ab":
        chooser = Select(page.find("#key"))
        next(option for option in chooser.options if f'"{key}"' in option.text).click()
        views = page.press(Keys.HOME).walk("ArrowRight")
        flags = [flag for flag in flags_of(replayed, "leak") if flag["key"] == {"data": key}]
        assert [view.record for view in views if view.record] == flags and len(flags) > 3
        for view, (number, time, waiting) in zip(
            views, unanswered_steps(rows, key, 5), strict=True
        ):
            assert (view.key, view.row, view.is_in_sight) == (f'data="{key}"', number, True)
            assert view.caption[-1] == f"t = {time} s"
            assert view.active == ["Idle", "Waiting"][: 1 + bool(waiting)]
            assert view.badges == [f"×{len(waiting)}"][: len(waiting) > 1]
            assert view.bars == view.active + ["timer late"] * bool(waiting)
            due = [["Waiting", f"due at {deadline} s"] for deadline in waiting]
            assert sorted(view.runs) == sorted([["Idle", "–"], *due])
            assert view.is_raised == (number is None)
            if number:
                labels = rows[number - 1].labels
                assert view.marks == [f"{label}: {label}" for label in labels]
                assert ("on P" in view.taken) == ("P" in view.taken) == ("P" in labels)
                cells = [str(time), labels, key, f"note {number}"]
                assert view.line == ["", str(number), f"{time} s", " ".join(labels), *cells]
            else:
                assert (view.marks, view.taken) == (["timer late", "flag"], ["Flag", "late"])
                assert view.line == ["⚑", "", f"{time} s", "Timer late fires"]
                assert view.neighbours[0] == sum(row.time <= time for row in rows)
                (cause,) = view.milestones
                origin = rows[int(re.match(r"Row (\d+)", cause)[1]) - 1]
                assert ("P" in origin.labels, origin.time, origin.data) == (True, time - 5, key)
    assert page.walk("ArrowLeft") == views[::-1]


def test_every_rule_of_the_library_shows_its_flags(audit, tmp_path):
    rows = random_rows(33, "a", "PQRE")
    expected = rule_oracle.expected(rows, 1, 2, 1, 2)
    text = EVENTS + "".join(f"rule r{i} = {rule}\n" for i, rule in enumerate(expected))
    page, replayed = audit("-e", text, log_of(tmp_path, rows))
    for i, points in enumerate(expected.values()):
        page.tab.execute_async_script(f"location.hash = {i}; onhashchange = () => arguments[0]()")
        views = page.walk("n")
        assert points and [view.record for view in views] == flags_of(replayed, f"r{i}")
        assert {view.row or f"t{view.line[2][:-2]}" for view in views} == points
        for view in views:
            assert view.is_raised and "flag" in view.marks and view.line[0] == "⚑"
            assert {run[0] for run in view.runs} == set(view.active)
            assert {bar for bar in view.bars if not bar.startswith("timer")} == set(view.active)


def test_keyboard_and_mouse_lead_to_the_same_steps(audit, tmp_path):
    fillers = " ".join(f"Q{key}@21" for key in "cdefghijklm")
    rows = parse(f"Pa@0 Pb@1 Qc@2 Pa@8 Qa@20 {fillers}")
    page, _ = audit("-e", LEAK, log_of(tmp_path, rows))

    def place():
        view = page.look()
        return view.key[6:-1] + (str(view.row) if view.row else "@" + view.line[2][:-2])

    page.visit("leak")
    assert place() == "a@5"
    for key, expected in [
        *[(Keys.LEFT, "a1"), (Keys.LEFT, "a1"), (Keys.RIGHT, "a@5"), ("n", "b@6"), ("n", "a@13")],
        *[("n", "a@13"), ("p", "b@6"), ("j", "c3"), ("k", "b@6"), ("k", "a@5"), (Keys.END, "a5")],
        ("/k" + Keys.ENTER, "k14"),
    ]:
        assert page.press(key) and place() == expected
    for selector, expected in [
        ("#strip", "a4"),
        ('button[value="n"]', "a@13"),
        ("#milestones a", "a4"),
        ('#rows [data-row="2"]', "b2"),
        ('button[value="ArrowRight"]', "b@6"),
        ('button[value="p"]', "a@5"),
        (".toolbar .option", "a@5"),
        ('button[value="n"]', "a@13"),
        ("#timeline .step", "a1"),
        ("#timeline .option", "a1"),
        ("#rows .option", "a1"),
    ]:
        assert page.click(selector) and place() == expected
    assert page.texts("#rows .lines [data-row] span:nth-child(2)") == ["1", "4", "5"]
    page.press(Keys.END).tab.refresh()
    assert place() == "a5"


def test_a_chart_of_ones_own_shows_its_variables_and_many_runs(audit, tmp_path):
    text = """chart tally(E, Q) {
        state Outer {
            state Inner {
                var n = 0; var last = ""; queue times
                on E { n = n + 4611686018427387904; last = E.data; remember times(2) }
                on Q when last != "<b>&amp;\\\\N" -> Flag resume Outer
            }
        }
    }
    rule own = tally(E, Q); rule many = no_response(E, Q, 100s)"""
    rows = parse("Ea@0 Eb@1 Q@2 " + " ".join(f"E@{t}" for t in range(3, 33)))
    page, _ = audit("-e", EVENTS + text, log_of(tmp_path, rows))
    view = page.visit("own").look()
    assert view.before == [["Inner", str(2**63), '"b"', "2, from 0 s"]]
    assert view.runs == [["Inner", "0", '""', "empty"]]
    assert page.texts("#chart .cluster.active text") == ["Outer"]
    assert 'Q [last != "<b>&amp;\\\\N"]' in page.texts("#chart text")
    view = page.visit("many").press(Keys.END).look()
    assert (view.badges, len(view.runs)) == (["×30"], 8)
    assert page.texts("#state .note") == ["and 23 more runs"]


def test_the_largest_chart_is_laid_out(audit, tmp_path):
    states = "".join(
        f"state S{i} {{ on P -> S{(i + 1) % 254}; on Q -> Flag resume S{i * 7 % 254} }}\n"
        for i in range(254)
    )
    text = f"{EVENTS}chart ring(P, Q) {{ state All {{ {states} }} }}; rule r = ring(P, Q)"
    page, _ = audit("-e", text, log_of(tmp_path, parse("P@0 P@1 Q@2")))
    view = page.visit("r").look()
    assert (view.active, view.bars, view.is_raised) == (["S14"], ["S14"], True)


def test_temporal_monitors_and_alarms(audit, tmp_path):
    text = """mon answered = Always(P implies Sometime(Q)) per data
        mon ordered = Always(Q implies prev P)
        stat seen = count(P); var n = 0; on P { n = n + 1 }; condition busy = [P, Q)
        alarm stuck = start(busy and now - time(P) > 3s) when seen > 0
        safety few = n < 2; rule both = follows_within(stuck, few, 9s)
        rule idle = too_far(R, 1s)"""
    page, replayed = audit("-e", EVENTS + text, log_of(tmp_path, parse("Pa@0 Qa@4 Qa@5 Pb@6 -b@7")))
    views = {}
    for name in ["answered", "ordered", "stuck", "few", "both"]:
        (views[name],) = page.visit(name).walk("n")
        assert [views[name].record] == flags_of(replayed, name)
    assert views["answered"].line == ["⚑", "", "7 s", "The trace ends"]
    assert views["answered"].bars == ["something is owed"]
    assert (views["ordered"].row, views["ordered"].marks) == (3, ["Q", "violation"])
    assert views["stuck"].values == {"busy": "true", "seen": "1"}
    assert (views["stuck"].marks, views["stuck"].neighbours) == (["deadline", "flag"], [1, 2])
    assert (views["few"].row, views["few"].values) == (4, {"n": "2"})
    assert views["both"].caption[1] == "Row 4 updates few: Q"
    assert page.visit("idle").texts(".notice") == ["No row and no timer reached it."]


def test_probabilities_are_those_of_replay(audit, tmp_path):
    rng = random.Random(1)
    lines = [
        f"{i},{mood},{rng.gauss(600 if mood == 'S' else 300, 150):.0f}\n"
        for i, mood in enumerate("CCCCCCSSSSSSCCCCCCCSSSSSCCCC")
    ]
    (log := tmp_path / "log.csv").write_text("time,truth,amount\n" + "".join(lines))
    text = """model mood { label truth; states C, S; observe amount cut 400, 500 }
        rule spree = too_close(E: mood == "S", T: 2s) threshold 0.6"""
    assert contrace("learn", "-e", text, "-o", tmp_path / "model", log).status == 0
    page, replayed = audit("-e", text, "--model", tmp_path / "model", "--every-row", log)
    views = page.visit("spree").press(Keys.HOME).walk("ArrowRight")
    flags = flags_of(replayed, "spree")
    assert [view.record for view in views if view.record] == flags and len(flags) > 3
    for view, belief in zip([v for v in views if v.row], replayed.of_type("belief"), strict=True):
        now, ever = belief["rules"]["spree"].values()
        shown = [float(text) for text in view.probability + view.belief]
        assert shown == approx([now, ever, 0.6, *belief["states"].values()], abs=6e-5)
        assert (view.row, view.is_over_threshold) == (belief["row"], now >= 0.6)
        assert sum(float(badge.strip("<>%")) for badge in view.badges) == approx(100, abs=0.2)
    assert page.find("#strip .threshold").get_attribute("data-threshold") == "0.6"


def test_statistics_are_those_of_replay(audit, tmp_path):
    text = """stat huge = sum(time * 9007199254740993); stat each = count(P) per data
        stat spread = histogram(time); stat often = top(labels, 2)
        stat held = count(row) from P until Q"""
    rows = random_rows(200, [f"k{i}" for i in range(40)])
    page, replayed = audit("-e", EVENTS + text, log_of(tmp_path, rows))
    page.visit("Statistics")

    def printed(name, occasion="report"):
        return [
            r for r in replayed.of_type("stat") if (r["name"], r["occasion"]) == (name, occasion)
        ]

    def shown(name, selector):
        return page.texts(f'[data-statistic="{name}"] {selector}')

    assert shown("huge", ".figure") == [str(sum(row.time for row in rows) * 9007199254740993)]
    points = page.find('[data-statistic="huge"] polyline').get_attribute("points").split()
    heights = [float(point.split(",")[1]) for point in points]
    assert len(heights) > 50 and heights == sorted(heights, reverse=True) and heights[-1] == 7
    each = sorted(printed("each"), key=lambda record: -record["value"])
    assert shown("each", "td:first-child") == [f"data={r['key']['data']}" for r in each[:30]]
    assert shown("each", "td:nth-child(2)") == [str(r["value"]) for r in each[:30]]
    assert shown("each", ".note")[0].startswith(f"{len(each) - 30} more are left out")
    for name in ["spread", "often"]:
        counts = [str(row["count"]) for row in printed(name)[0]["value"]]
        assert shown(name, "td:nth-child(2)") == counts
    assert shown("held", "h3")[0].startswith(f"{len(printed('held', 'closed'))} closed intervals")


def test_violations_are_grouped_by_call_site(audit, tmp_path):
    program, recording = build("overflows.c", "-O2 -g -w"), tmp_path / "run"

    def sites(*arguments):
        page = audit(*arguments, recording)[0].visit("Violations")
        return page, list(zip(page.texts(".site h2"), page.texts(".site .chip")))

    contrace("--record", recording, "--", program, "two_sites")
    page, (first, second) = sites()
    line = line_of("overflows.c", "strcpy(name, text(27))")
    assert re.fullmatch(rf"first_caller \S*overflows.c:{line}", first[0])
    assert second[0].startswith("inlined_caller") and first[1] == second[1] == "1×"
    assert "name (global): needs 28 bytes where 27 fit" in page.find(".site").text
    (tmp_path / "known").write_text("function:first_caller")
    assert sites("--suppress", tmp_path / "known")[1] == [second]
    contrace("--record", recording, "--", program, "repeats")
    assert sites()[1][0][1] == "12,345×"
    recording.write_bytes(recording.read_bytes().split(b'{"type":"end"')[0])
    page, found = sites()
    assert found[0][1] == "at least 10,000×"
    assert page.visit("Overview").texts("#doubts li")[0].startswith("Lost: 1 ends of recordings")


def test_a_recording_hides_the_targets_strings_unless_asked(audit, tmp_path):
    text = 'contract note { pre Always(not (word contains "cre") and next true) }'
    play(text, [Call(word="secret")] * 3 + [Call()], "--record", tmp_path / "run")
    page, replayed = audit("-e", text, tmp_path / "run")
    assert "secret" not in page.tab.page_source
    located = [violation for violation in replayed.violations if "site" in violation]
    assert page.visit("Violations").texts(".site .chip") == [f"{len(located)}×"]
    views = page.click("nav h2 + a").walk("n")
    assert [view.record for view in views] == replayed.violations
    assert views[0].values["word"] == "(6 bytes)"
    page, _ = audit("-e", text, "--show-data", tmp_path / "run")
    assert 'word = "secret"' in page.click("nav h2 + a").look().line[-1]


def test_a_suppressed_flag_is_marked_and_no_response_runs(audit, tmp_path):
    (tmp_path / "known").write_text("contract:leak")
    log = log_of(tmp_path, parse("Pa@0 Qa@9"))
    page, _ = audit("-e", LEAK, "--suppress", tmp_path / "known", log)
    assert page.visit("leak").press(Keys.RIGHT).look().caption[0] == "suppressed flag"
    text = f'{LEAK.strip()} {{ log "{tmp_path}/flags" }}'
    assert contrace("report", "-e", text, "-o", tmp_path / "page", log).status == 1
    assert not (tmp_path / "flags").exists()


HOSTILE = [
    b"</script><script>document.title='hacked'</script>",
    b"<img src=x onerror=\"document.title='hacked'\">",
    b"<!--<script>&amp; ${x} \\u003c \xc3\xa9",
    b"a\x1b[2J\x1f\xff\nb\xe2\x80\xae",
]


def test_log_text_stays_text(audit, tmp_path):
    log = tmp_path / "<i>.csv"
    lines = [b'0,P,"%s"\n' % text.replace(b'"', b'""') for text in HOSTILE]
    log.write_bytes(b"time,labels,data,<u>\n" + b"".join(lines) + b"9,Q,x," + b"y" * 5000)
    page, replayed = audit("-e", LEAK + "stat s = top(data, 9); stat t = count(P) per data", log)
    views = page.visit("leak").walk("n")
    assert [view.record for view in views] == flags_of(replayed, "leak")
    printable = [*(text.decode() for text in HOSTILE[:3]), r"a\x1b[2J\x1f\xff\x0ab\xe2\x80\xae"]
    assert [view.key for view in views] == [f'data="{text}"' for text in printable]
    assert page.texts("#rows [data-row] span:nth-child(7)") == [*printable, "x"]
    assert page.texts("#rows .head span")[-1] == "<u>"
    assert page.texts('#rows [data-row="5"] span')[-2:] == ["y" * 993, "(cut)"]
    for name in ["leak", "Overview", "Statistics"]:
        assert len(page.visit(name).texts("img, u, script")) == 2
    assert printable[1] in page.texts("[data-statistic=s] td")
    assert page.tab.title == f"{log} · contrace report"


@pytest.mark.parametrize("order", ["--sort", "--reverse"])
def test_it_takes_the_log_options_of_replay(audit, tmp_path, order):
    late, early = tmp_path / "late.csv", tmp_path / "early.json"
    late.write_text("Export\nnote;data;at;labels\nlast;a;09.01.24;Q\n1,5;a;08.01.24;-\n")
    early.write_text(first := json.dumps({"at": "01.01.24", "labels": "P", "data": "a"}))
    arguments = ["-e", LEAK, "--time", "at", "--time-format", "%d.%m.%y", "--decimal", "comma"]
    page, _ = audit(*arguments, order, "--every", "1h", "-", early, input=late.read_bytes())
    views = page.visit("leak").press(Keys.HOME).walk("ArrowRight")
    heads = page.texts("#rows .head span")
    cells = [{name: text for name, text in zip(heads, view.line) if text} for view in views]
    assert cells[0] == {"row": "1", "t": "0 s", "events": "P", "JSON": first}
    assert (cells[2]["row"], cells[2]["note"], cells[2]["at"]) == ("3", "last", "09.01.24")
    assert page.texts("#rows .note") == ["stdin:3 · 2024-01-09 00:00:00 UTC"]


def test_logs_without_times_or_rows(audit):
    text = EVENTS + "rule r = lapses(P, Q, R); stat s = count(P)"
    page, _ = audit("-e", text, "-", input=b"labels\nP\nE\nR\n")
    assert page.visit("r").look().row == 3
    page, _ = audit("-e", text, "-", input=b"")
    assert page.texts(".tile")[0] == "0rows"
    assert page.visit("Statistics").texts(".figure") == ["0"]


def test_a_long_log_keeps_what_explains_flags_and_says_what_is_left_out(audit, tmp_path):
    """One key flags all the time, one once, long after its cause, and the rest come and go."""
    rows = [Row("P", t, "noisy") if t % 10 == 0 else Row("Q", t, f"k{t}") for t in range(100_000)]
    rows[70_001:71_001:2] = [Row("P", t, "rare") for t in range(70_001, 71_001, 2)]
    text = EVENTS + "rule leak = no_response(P, Q, 29998s) per data"
    page, replayed = audit("-e", text, log := log_of(tmp_path, rows))
    assert (tmp_path / "0.html").stat().st_size < 5e6
    kept = re.match(r"This page has ([\d,]+) of the 100,000 rows: rows 1 to 5,000", omitted(page))
    assert int(kept[1].replace(",", "")) == page.tab.execute_script(
        "return JSON.parse(document.getElementById('data').textContent).rows.length"
    )
    flags = flags_of(replayed, "leak")
    page.visit("leak")
    assert re.match(rf"This page has [\d,]+ of {len(flags):,} flags", omitted(page))
    view = page.press("/rare", Keys.ENTER).look()
    assert (view.record, view.milestones) == (flags[-1], ["Row 70,002: P, at 70001 s"])
    assert page.click("#milestones a").look().line[-2:] == ["rare", "note 70002"]
    assert page.texts("#rows .missing") and page.texts("#timeline .gap")
    assert "after 479 steps left out" in page.press(Keys.RIGHT).look().caption

    doubted = flags[4321]
    page, _ = audit("-e", text, log, focus=["--focus", f"{doubted['t']}s"])
    number = int(doubted["t"]) + 1
    assert f"rows {number:,} to {number + 4999:,}" in omitted(page)
    view = page.visit("leak").look()
    assert (view.record, view.neighbours) == (doubted, [number, number + 1])
    assert view.milestones == [f"Row {number - 29998:,}: P, at {number - 29999} s"]


def omitted(page):
    return page.find("#omissions").text


def test_the_file_is_private_and_whole_or_else_untouched(tmp_path):
    log, page = log_of(tmp_path, parse("Pa@0 Qa@9")), tmp_path / "audit.html"

    def report(*arguments, **options):
        return contrace("report", "-e", LEAK, "-o", page, *arguments, **options)

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    page.write_text("old")
    page.chmod(0o644)
    assert report(log).status == 1 and page.stat().st_mode & 0o777 == 0o600
    good = page.read_bytes()
    assert_refused(report("-", input=b"time,labels,data\n5,P,a\n1,Q,a\n"), "goes backwards")
    assert_refused(report(log, preexec_fn=fill_disk), "cannot write")
    assert_refused(report(log, "--focus", "3"), "past the end", "2 rows")
    assert_refused(report(log, env={"PATH": str(tmp_path)}), "install", "graphviz")
    assert page.read_bytes() == good and sorted(os.listdir(tmp_path)) == ["audit.html", "log.csv"]
    (tmp_path / "dot").write_text("#!/bin/sh\necho no fonts >&2; exit 1")
    (tmp_path / "dot").chmod(0o755)
    assert_refused(report(log, env={"PATH": str(tmp_path)}), "'no_response'", "no fonts")
    assert_refused(contrace("report", "-e", LEAK, "-o", log, log), "overwrite an input")
    assert_refused(contrace("report", "-e", LEAK, log), "-o audit.html")
    assert_refused(report(log, "--focus", "soon"), "--focus takes")
    assert_refused(contrace("replay", "-e", LEAK, "--focus", "1", log), "'contrace report'")


def drawn(path):
    """Each node, box and edge with its text, but not its place, which depends on the fonts."""
    return sorted(
        (group.get("class"), "".join(group.itertext()).split())
        for group in ElementTree.parse(path).getroot()[0]
        if group.get("class")
    )


def test_the_manuals_diagrams_are_current(tmp_path):
    subprocess.run([ROOT / "scripts/diagrams", tmp_path], check=True)
    names = sorted(f"{chart['name']}.svg" for chart in contrace("list").of_type("chart"))
    assert sorted(os.listdir(ROOT / "docs/charts")) == names
    assert sorted(re.findall(r"\(charts/(.*)\)", (ROOT / "docs/rules.md").read_text())) == names
    for name in names:
        assert drawn(ROOT / "docs/charts" / name) == drawn(tmp_path / name), "run scripts/diagrams"
    assert ("edge flags", ["s2->Flag", "late"]) in drawn(tmp_path / "no_response.svg")


def test_diagram_takes_charts_of_ones_own():
    own = "chart own(E) { state A { on E -> B }; state B {} }"
    assert b"s1 -> s2" in contrace("diagram", "-e", own, "own").stdout
    assert_refused(contrace("diagram", "no_respons"), "did you mean 'no_response'")
    assert_refused(contrace("diagram"), "name of a chart")
