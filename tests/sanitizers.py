"""With the sanitized build, fails a test during which a sanitizer reported, whatever it asserts."""
import os

import pytest
from support import BUILD, SANITIZED, SANITIZER_SETTINGS


@pytest.fixture(scope="session")
def report_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitizers")
    (folder / "contrace.options").write_text(f"log_path={folder}/report")
    # %b is the program's name. Targets that are built with a sanitizer keep their own settings.
    os.environ.update(SANITIZER_SETTINGS, ASAN_OPTIONS=f"include_if_exists={folder}/%b.options")
    del os.environ["BUILD"]  # A test that runs make means the ordinary build.
    return folder


@pytest.fixture(autouse=BUILD == SANITIZED)
def no_sanitizer_reports(report_folder):
    yield
    paths = list(report_folder.glob("report.*"))
    reports = [path.read_text(errors="replace") for path in paths]
    for path in paths:
        path.unlink()
    if any(reports):
        pytest.fail("\n".join(reports), pytrace=False)
