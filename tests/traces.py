"""Replays short traces, written as in `P@0 Qa@1 -@2`: labels, a data value, and the time."""
from typing import NamedTuple

from support import contrace

EVENTS = "".join(f'event {label} = row when labels contains "{label}"\n' for label in "PQRE")


class Row(NamedTuple):
    labels: str
    time: int
    data: str = ""


def parse(trace):
    rows = []
    for word in trace.split():
        name, time = word.split("@")
        labels = "".join(letter for letter in name if not letter.islower())
        rows.append(Row(labels, int(time), name[len(labels) :]))
    return rows


def replay(text, table, *arguments):
    log = "".join(",".join(map(str, line)) + "\n" for line in table)
    result = contrace("replay", "-e", text, *arguments, "-", input=log.encode())
    assert result.summary
    return result


def replay_rows(text, rows, *arguments):
    return replay(EVENTS + text, [("labels", "time", "data"), *rows], *arguments)


def points(result, name, **key):
    """Where a rule flagged: a row's number, or `t5` for a timer."""
    return [
        flag.get("row") or f"t{flag['t']:g}"
        for flag in result.of_type("flag")
        if flag["rule"] == name and flag.get("key", {}) == key
    ]
