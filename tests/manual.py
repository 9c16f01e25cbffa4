"""Finds the examples in the manual. docs/architecture.md says how to write one."""
import re
from typing import NamedTuple

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"(\$|sudo|contrace|make|gcc|python3|cat|cd) |make$|\.?[\w.]*/[\w/.-]+( |$)")


class Block(NamedTuple):
    page: str
    line: int
    kind: str
    text: str

    @property
    def file_name(self):
        named = re.match(r"# (\S+\.contract)\n", self.text)
        return named and named[1]

    def commands(self):
        """[(command, the lines that it is shown to print)]"""
        lines = re.sub(r"(\||\\)\n +", lambda end: end[1].strip("\\") + " ", self.text).splitlines()
        if not self.text.startswith("$ "):
            return [(line, []) for line in lines if line]
        found = []
        for line in lines:
            if line.startswith("$ "):
                found.append((line[2:], []))
            else:
                found[-1][1].append(line)
        return found


def blocks_of(page):
    text = page.read_text()
    for found in re.finditer(r"^( *)```(\w*)\n(.*?)^\1```$", text, re.M | re.S):
        body = re.sub(f"^{found[1]}", "", found[3], flags=re.M)
        kind = found[2] or ("sh" if COMMAND.match(body.splitlines()[0]) else "contract")
        yield Block(page.name, text.count("\n", 0, found.start()) + 1, kind, body)


BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def blocks(kind, page=None):
    return [each for each in BLOCKS if each.kind == kind and page in (None, each.page)]
