import pytest

pytest.register_assert_rewrite(
    "support", "matrix", "guest", "letters", "servers", "leftovers", "prometheus", "steering_cases"
)

pytest_plugins = ["sanitizers"]
