"""Runs the cmocka programs."""
import subprocess

import pytest
from support import BUILD, ROOT, TIMEOUT
from test_matrix import VARIANTS


def run_unit(name, env=None):
    done = subprocess.run(
        [BUILD / "tests/unit" / name], env=env, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert done.returncode == 0 and "PASSED" in done.stderr, done.stdout + done.stderr


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/*.c")))
def test_unit(name):
    run_unit(name)


@pytest.mark.parametrize("variant", VARIANTS)
def test_resolvers_under_tunables(variant):
    run_unit("resolver", {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=" + VARIANTS[variant][0]})
