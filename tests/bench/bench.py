"""Prints the table, or runs the named parts. Each checks its answers; a missed target fails."""
import subprocess
import sys

import bounds
import contracts
import endurance
import events
import growth
import hidden
import logs
import programs
import report
import rules
import steering
import system
import table
from peers import BUILD

TABLE = {
    "contracts": contracts.run,
    "events": events.run,
    "system": system.run,
    "steering": steering.run,
    "programs": programs.run,
    "logs": logs.run,
    "rules": rules.run,
    "hidden": hidden.run,
    "report": report.run,
}
# These give False on failure.
OTHERS = {
    "convergence": lambda: subprocess.run(BUILD / "tests/bench/convergence").returncode == 0,
    "bounds": bounds.run,
    "growth": growth.run,
    "soak": endurance.soak,
    "cycles": endurance.cycles,
}


def run(word):
    """NAME, or NAME=NUMBER."""
    name, *numbers = word.split("=")
    return (TABLE | OTHERS)[name](*map(int, numbers)) is not False


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(0 if all([run(word) for word in sys.argv[1:] or TABLE]) and not table.misses else 1)
