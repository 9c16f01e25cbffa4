"""Runs the named benchmarks, or all. Each checks its answers, and fails if it misses a target."""
import subprocess
import sys

import bounds
import contracts
import endurance
import events
import hidden
import report
import rules
import steering
import system
from peers import BUILD

BENCHMARKS = {
    "contracts": contracts.run,
    "events": events.run,
    "rules": rules.run,
    "hidden": hidden.run,
    "steering": steering.run,
    "report": report.run,
    "system": system.run,
    "convergence": lambda: subprocess.run(BUILD / "tests/bench/convergence").returncode == 0,
    "bounds": bounds.run,
    "soak": endurance.soak,
    "cycles": endurance.cycles,
}


def run(word):
    """NAME, or NAME=NUMBER."""
    name, *numbers = word.split("=")
    return BENCHMARKS[name](*map(int, numbers))


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(0 if all([run(word) for word in sys.argv[1:] or BENCHMARKS]) else 1)
