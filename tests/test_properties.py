"""What holds for any program. test_guests.py repeats both on the other kernels."""
import subprocess

import pytest
import random_programs as programs
from support import TIMEOUT, Result


def run(command):
    done = subprocess.run(command, capture_output=True, timeout=TIMEOUT)
    return Result(done.returncode, done.stdout, done.stderr.decode())


@pytest.mark.parametrize("seed", range(6))
def test_the_kernel_and_user_space_agree(seed):
    programs.assert_replay_agrees(run(programs.live_values(seed)), seed)


@pytest.mark.parametrize("seed", range(8))
def test_what_check_accepts_loads(seed):
    programs.assert_ran(run(programs.loading(programs.program(seed, 1 + 2 * seed))))


def test_the_largest_program_loads():
    programs.assert_ran(run(programs.loading(programs.LARGEST)))
