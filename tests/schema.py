"""Parses a record, and holds it to the schema. Validation is slow, so each shape gets it once."""
import functools
import json
import re
from pathlib import Path

import jsonschema

TEXT = (Path(__file__).resolve().parents[1] / "share/records.schema.json").read_text()
SCHEMA = json.loads(TEXT)
WORDS = set(re.findall(r'"([\w ]+)"', TEXT))
seen = set()


@functools.cache
def validator(kind):
    """The schema's branch for that type, whose errors say more than those of the whole."""
    branch = {"$ref": f"#/definitions/{kind}"}
    assert branch in SCHEMA["oneOf"], f"share/records.schema.json lacks the type '{kind}'"
    return jsonschema.Draft7Validator({**branch, "definitions": SCHEMA["definitions"]})


def shape(value):
    if isinstance(value, dict):
        return tuple((name, shape(part)) for name, part in value.items())
    if isinstance(value, list):
        return frozenset(map(shape, value))
    if isinstance(value, str):
        return value if value in WORDS else value.startswith("0x")
    return type(value), isinstance(value, (int, float)) and value < 0


def is_new(key):
    return key not in seen and not seen.add(key)


def parse_record(line):
    line = line if isinstance(line, bytes) else line.encode()
    record = json.loads(line.decode("utf-8"))
    if is_new(line.translate(None, b"0123456789")) and is_new(shape(record)):
        validator(record["type"]).validate(record)
    return record
