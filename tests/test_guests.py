"""The same results on Debian's kernels: 6.1 has no uprobe_multi, and a stricter verifier."""
import matrix
import pytest
from guest import run_in_guest
from support import CONTRACE


@pytest.mark.parametrize("kernel, cpu", [("6.1", "qemu64"), ("6.12", "max")])
def test_guest(kernel, cpu, tmp_path):
    runs = {heap: [CONTRACE, "-v", "--heap", heap, "--", *matrix.command("gcc", "-O2 -g", heap)]
            for heap in ("track", "inspect")}
    results = run_in_guest(kernel, cpu, runs, tmp_path)
    for heap in ("track", "inspect"):
        matrix.assert_all_caught(results[heap], results[heap].stderr, heap=heap)
