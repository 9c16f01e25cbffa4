"""Short, seeded runs of each fuzz target. fuzzing.py runs them for longer."""
import pytest
from fuzzing import SEEDS, fuzz
from support import TIMEOUT

RUNS = {"module": 300, "log": 500, "times": 800, "heap": 1000}


@pytest.mark.parametrize("target", SEEDS)
def test_fuzz(target, tmp_path):
    runs = RUNS.get(target, 2000)
    done = fuzz(target, tmp_path, "-seed=1", f"-runs={runs}", capture_output=True, timeout=TIMEOUT)
    log = done.stderr.decode(errors="replace")
    assert done.returncode == 0 and f"Done {runs} runs" in log, log[-8000:]
