"""Real servers, attached to under load: no alarm or failed request, but planted bugs are found."""
import pytest
from servers import SERVERS, serving, trace_under_load

# Go's own heap has no bounds, and musl's own frames have no unwinding rules.
MOST_UNKNOWN = {"Go": 0.3, "musl": 0.3}


@pytest.mark.parametrize("name", SERVERS)
def test_only_the_planted_overflows_are_reported(name):
    planted = ["planted_local", "planted_global", "planted_per_thread", "heap"]
    if name == "musl":
        planted.remove("planted_per_thread")
    with serving(SERVERS[name]) as server:
        for heap in "inspect", "track":
            result = trace_under_load(server, heap, 0.8, plants=True)
            buffers = [violation["buffer"] for violation in result.violations]
            checks = result.checks
            assert [buffer.get("name", buffer["region"]) for buffer in buffers] == planted
            assert buffers[-1]["bound"] == ("exact" if heap == "track" else "upper")
            assert (checks["violated"], result.summary["losses"]) == (len(planted), {})
            assert server.requests > 0 and sum(checks.values()) > 1000
            assert checks["unknown"] < MOST_UNKNOWN.get(name, 0.02) * sum(checks.values())
