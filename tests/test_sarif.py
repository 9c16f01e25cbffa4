"""--sarif, against Microsoft's object model of SARIF 2.1.0."""
import json
import shutil

import attr
import sarif_om
from letters import NOTE, Call, play
from support import ROOT, build, contrace, line_of

# The model gives each class's properties, but not their types.
CLASSES = {
    "runs": "Run", "tool": "Tool", "driver": "ToolComponent", "rules": "ReportingDescriptor",
    "shortDescription": "MultiformatMessageString", "invocations": "Invocation",
    "toolExecutionNotifications": "Notification", "SRCROOT": "ArtifactLocation",
    "results": "Result", "message": "Message", "locations": "Location", "location": "Location",
    "relatedLocations": "Location", "physicalLocation": "PhysicalLocation", "region": "Region",
    "artifactLocation": "ArtifactLocation", "logicalLocations": "LogicalLocation",
    "address": "Address", "stacks": "Stack", "frames": "StackFrame", "log": "SarifLog",
}  # fmt: skip


def to_model(name, value):
    """Fails for a property that is unknown, or required and missing."""
    if isinstance(value, list):
        return [to_model(name, each) for each in value]
    if not isinstance(value, dict):
        return value
    parts = {key: to_model(key, part) for key, part in value.items()}
    if name == "originalUriBaseIds":
        return parts
    kind = getattr(sarif_om, CLASSES[name])
    names = {field.metadata["schema_property_name"]: field.name for field in attr.fields(kind)}
    return kind(**{names[key]: part for key, part in parts.items()})


def run_in(path):
    log = to_model("log", json.loads(path.read_text()))
    (run,) = log.runs
    assert log.version == "2.1.0"
    assert {each.rule_id for each in run.results} == {each.id for each in run.tool.driver.rules}
    return run


def place(location):
    physical = location.physical_location
    return physical.artifact_location.uri, physical.region.start_line


def test_an_overflow_points_into_the_checkout(tmp_path):
    source, path = tmp_path / "my src/greeter #1.c", tmp_path / "found.sarif"
    source.parent.mkdir()
    shutil.copy(ROOT / "examples/greeter.c", source)
    greeter = build(source, "-O0 -g", name="greeter")
    caller = {"SUDO_UID": "0", "SUDO_GID": "4242"}
    kill = ["--on-violation", "kill"]
    contrace("strcpy", *kill, "--sarif", path, "--", greeter, cwd=tmp_path, env=caller)
    run, uri = run_in(path), "my%20src/greeter%20%231.c"
    (result,) = run.results
    assert (result.rule_id, result.level, result.occurrence_count) == ("strcpy/bounds", "error", 1)
    assert result.message.text == "strcpy needs 24 bytes where 20 fit, in the stack buffer name."
    assert place(result.locations[0]) == (uri, line_of(source, "strcpy("))
    assert place(result.related_locations[0]) == (uri, line_of(source, "char name"))
    assert place(result.stacks[0].frames[1].location) == (uri, line_of(source, "greet(visitors"))
    assert run.original_uri_base_ids["SRCROOT"].uri == tmp_path.as_uri() + "/"
    assert (path.stat().st_mode & 0o777, path.stat().st_gid) == (0o600, 4242)


def test_repeats_are_one_result_live_and_replayed(tmp_path):
    job = tmp_path / "job.contract"
    job.write_text(
        NOTE
        + """contract note { pre small: value < 4 }
        alarm three = e when e.value == 3
        mon rising = Always(e.value != 3 or prev (e.value == 2))"""
    )
    calls = [Call(9)] * 12 + [Call(3)] * 2
    play("", calls, "-f", job, "--sarif", tmp_path / "live", "--record", tmp_path / "run")
    contrace("replay", "-f", job, "--sarif", tmp_path / "replayed", tmp_path / "run")
    live, replayed = (
        {each.rule_id: each for each in run_in(tmp_path / name).results}
        for name in ("live", "replayed")
    )
    counts = {rule: result.occurrence_count for rule, result in live.items()}
    assert counts == {"note/small": 12, "three": 2, "rising/rising": 2} and replayed == live
    assert place(live["three"].locations[0]) == (job.as_uri(), 3)


def test_a_stripped_program_is_located_by_its_address(tmp_path):
    greeter = build(ROOT / "examples/greeter.c", "-O0 -s")
    text = "contract strcpy { pre strlen(src) < 5; on violation { kill } }"
    found = contrace("-e", text, "--sarif", tmp_path / "s", "--", greeter, cwd="/").violation
    physical = run_in(tmp_path / "s").results[0].locations[0].physical_location
    assert physical.artifact_location.uri.endswith("/greeter")
    assert physical.address.absolute_address == int(found["site"]["offset"], 16)


def test_the_log_tells_a_clean_run_from_a_lossy_and_a_broken_one(tmp_path):
    def invocation(log):
        job = ["-e", "stat s = sum(x) per x", "--table-size", 1, "--sarif", tmp_path / "s"]
        status = contrace("replay", *job, "-", input=log).status
        run = run_in(tmp_path / "s")
        (only,) = run.invocations
        assert (run.results, only.exit_code) == ([], status)
        return status, only.execution_successful, len(only.tool_execution_notifications)

    assert invocation(b"x\n1\n") == (0, True, 0)
    assert invocation(b"x\n1\n2\n") == (3, True, 1)
    assert invocation(b"x,y\n1,1\n2,3,4\n") == (2, False, 0)
