"""Plays a list of calls to programs/letters.c under contrace."""
from typing import NamedTuple

from support import build, contrace

NOTE = "event e = call note\n"


class Call(NamedTuple):
    value: int = 0
    key: int = 0
    word: str = "-"
    wide: int = 0
    thread: int = 0
    milliseconds: int = 0


def program():
    return build("letters.c")


def play(text, calls, *arguments):
    script = "".join(
        f"{c.thread} {c.milliseconds} {c.key} {c.value} {c.wide} {c.word}\n" for c in calls
    )
    return contrace(
        "-e", text, *arguments, "--", program(), "script", input=script.encode("latin-1")
    )


def numbered(text, count, *arguments, threads=1):
    return contrace(
        "-e",
        text,
        *arguments,
        "--",
        program(),
        "numbered",
        env={"COUNT": str(count), "THREADS": str(threads)},
    )


def stats(result, name, occasion="report"):
    assert result.summary
    return [
        record
        for record in result.of_type("stat")
        if (record["name"], record["occasion"]) == (name, occasion)
    ]


def values(result, name, occasion="report"):
    return [record["value"] for record in stats(result, name, occasion)]


def value(result, name):
    (only,) = values(result, name)
    return only
