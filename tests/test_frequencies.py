"""Order statistics, frequency formulas and limit monitors: known vectors, through probes."""
import random

import pytest
from letters import NOTE, Call, play, stats, value, values

WORD = "cbbabacaabcacaaa"
CHAIN = "xyzxyzxyxyzxyzxy"
XYZ = "".join(f'event {letter} = call note when word == "{letter}"\n' for letter in "xyz")


def calls_of(word, key=0):
    return [Call(ord(letter), key, letter) for letter in word]


@pytest.fixture(params=["kernel", "user space"])
def prefixes(request):
    """A statistic's value after each prefix of a word: by a key for each, or by its updates."""

    def answers(body, word, events=NOTE):
        if request.param == "kernel":
            calls = [call for n in range(1, len(word) + 1) for call in calls_of(word[:n], n)]
            result = play(f"{events}stat s = {body} per key", calls)
            assert result.summary["rows"] == 0
            return values(result, "s")
        result = play(f"{events}stat s = {body}; emit s", calls_of(word))
        assert result.summary["rows"] == len(word)
        return values(result, "s", "update")

    return answers


def spelt(answers):
    return "".join("-" if a is None else a if isinstance(a, str) else chr(a) for a in answers)


@pytest.mark.parametrize(
    "body, expected",
    [
        ("mode(e.value)", "c-bbbbb-a--aaaaa"),
        ("mode(e.word)", "c-bbbbb-a--aaaaa"),
        ("median(e.value)", "c-bbbbbbbbbbbbb-"),
        ("median(e.word)", "c-bbbbbbbbbbbbb-"),
        ("limit mode(e.value)", "cccbbbaaaaaaaaaa"),
        ("limit mode(e.word)", "cccbbbaaaaaaaaaa"),
        ("limit plain_median(e.value)", "cccbbbaaaabbbbba"),
        ("limit median(e.value, 'a', 'c')", "cccbbbaaaabbbbba"),
    ],
)
def test_the_sixteen_letter_word(prefixes, body, expected):
    assert spelt(prefixes(body, WORD)) == expected


def test_short_words():
    words = ["abca", "abbcdef", "abbc", "ab", "ac", "aabb"]
    result = play(
        NOTE + "stat usual = mode(e.word) per key; stat middle = median(e.word) per key",
        [call for key, word in enumerate(words) for call in calls_of(word, key)],
    )
    assert values(result, "usual")[0] == "a"
    assert values(result, "middle")[1:] == ["c", "b", None, None, None]
    assert [stats(result, "middle")[4][end] for end in ("low", "high")] == ["a", "c"]


def test_the_empty_word():
    bodies = {"count(e)": 0, "sum(e.value)": 0, "histogram(e.value)": [], "top(e.value, 3)": []}
    bodies |= {
        f"{name}(e.value)": None
        for name in [
            "min",
            "max",
            "mean",
            "variance",
            "stddev",
            "mode",
            "median",
            "limit mode",
            "limit median",
        ]
    }
    bodies |= {"freq(e) > 0": None, "limit freq(e) > 0": None, "quantile(e.value, 0.5)": None}
    result = play(NOTE + "\n".join(f"stat s{i} = {body}" for i, body in enumerate(bodies)), [])
    assert {body: value(result, f"s{i}") for i, body in enumerate(bodies)} == bodies
    assert "key" not in stats(result, "s0")[0]


def test_the_share_of_a_letter(prefixes):
    ys = [0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5, 5, 5, 6]
    assert prefixes("freq(y)", CHAIN, XYZ) == [count / n for n, count in enumerate(ys, 1)]


def test_the_share_in_each_chunk():
    chunks = [CHAIN[n * (n - 1) // 2 : n * (n + 1) // 2] for n in range(1, 6)]
    calls = [call for key, chunk in enumerate(chunks) for call in calls_of(chunk, key)]
    assert values(play(XYZ + "stat s = freq(y) per key", calls), "s") == [
        0,
        1 / 2,
        1 / 3,
        1 / 2,
        1 / 5,
    ]


FORMULA = "freq(y) - freq(z) > 0 and not (freq(x) - 2 * freq(z) > 0)"


def test_the_limit_monitor_of_a_formula(prefixes):
    assert prefixes("limit " + FORMULA, CHAIN, XYZ) == [None] + [False] * 10 + [True] * 5


@pytest.mark.parametrize(
    "formula, holds",
    [
        (FORMULA, lambda x, y, z: y > z and not x > 2 * z),
        ("freq(y) >= 1 / 3", lambda x, y, z: 3 * y >= x + y + z),
        (
            "freq(y) == 0.375 or freq(x) < freq(z) * 1.5",
            lambda x, y, z: 8 * y == 3 * (x + y + z) or 2 * x < 3 * z,
        ),
    ],
)
def test_exact_formulas(prefixes, formula, holds):
    counts = [[CHAIN[:n].count(letter) for letter in "xyz"] for n in range(1, 17)]
    assert prefixes(formula, CHAIN, XYZ) == [holds(*count) for count in counts]


def test_no_letter_is_twice_as_frequent_as_another(prefixes):
    counts = [[WORD[:n].count(letter) for letter in set(WORD[:n])] for n in range(1, 17)]
    assert prefixes("balanced(e.word, 2)", WORD) == [
        max(count) < 2 * min(count) for count in counts
    ]


def test_a_formulas_rows_are_all_hits_of_its_probes_and_no_others():
    events = XYZ + "event o = call other\nstat alone = freq(x); stat both = freq(x) + 0 * freq(o)"
    result = play(events, calls_of("xyq") + [Call(word="other")])
    assert (value(result, "alone"), value(result, "both")) == (1 / 3, 1 / 4)


def test_the_markov_chain():
    choose, word = random.Random(1), ["x"]
    while len(word) < 150000:
        word.append({"x": "y", "z": "x"}.get(word[-1]) or choose.choice("xzz"))
    result = play(XYZ + f"stat share = freq(y); stat guess = limit {FORMULA}", calls_of(word))
    assert value(result, "share") == word.count("y") / len(word) == pytest.approx(3 / 8, abs=0.002)
    assert (value(result, "guess"), stats(result, "guess")[0]["estimate"]) == (True, True)


def adaptive_median(letters, low, high):
    """The definition, one chunk at a time."""
    x, step, direction, start, length = min(max(letters[0], low), high), 1, 0, 0, 1
    while start + length < len(letters):
        chunk = letters[start : start + length]
        move = (
            -1
            if 2 * sum(s < x for s in chunk) >= length
            else int(2 * sum(s > x for s in chunk) >= length)
        )
        if not move:
            step = 1
        else:
            step = (
                min(step - (-step // 4), high - low + 1) if move == direction else max(1, step // 2)
            )
        x, direction = min(max(x + move * step, low), high), move
        start, length = start + length, length + 1
    return x


@pytest.mark.parametrize("low, high", [(-(2**63), 2**63 - 1), (0, 1000), (-50, 2**40)])
def test_the_adaptive_median_equals_its_definition(low, high):
    choose = random.Random(high)
    words = [
        [choose.randrange(-(10**k), 10 ** (k + 1)) for _ in range(choose.randrange(1, 9000))]
        for k in range(18)
    ]
    words.append([-(2**63)] + [2**63 - 1] * 25000)
    result = play(
        NOTE + f"stat s = limit median(e.value, {low}, {high}) per key",
        [Call(letter, key) for key, word in enumerate(words) for letter in word],
    )
    assert values(result, "s") == [adaptive_median(word, low, high) for word in words]


def test_limit_monitors_see_the_merged_stream_of_all_cpus():
    """Each thread's own mode is its number, and the mode of all is 9."""
    choose = random.Random(2)
    calls = [Call(9 if choose.random() < 0.45 else i % 4, thread=i % 4) for i in range(190000)]
    calls = [call._replace(milliseconds=i // 100) for i, call in enumerate(calls)]
    result = play(NOTE + "stat guess = limit mode(e.value); stat exact = mode(e.value)", calls)
    assert value(result, "guess") == value(result, "exact") == 9
