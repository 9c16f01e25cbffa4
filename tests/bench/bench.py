"""Runs the named benchmarks, or all. Each checks its answers, and fails if it misses a target."""
import subprocess
import sys

import contracts
import events
import hidden
import report
import rules
import system
from peers import BUILD

BENCHMARKS = {
    "contracts": contracts.run,
    "events": events.run,
    "rules": rules.run,
    "hidden": hidden.run,
    "report": report.run,
    "system": system.run,
    "convergence": lambda: subprocess.run(BUILD / "tests/bench/convergence").returncode == 0,
}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(0 if all([BENCHMARKS[name]() for name in sys.argv[1:] or BENCHMARKS]) else 1)
