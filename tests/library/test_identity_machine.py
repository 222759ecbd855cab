from hypothesis import HealthCheck, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.support.identity_machine import make_identity_machine


def test_no_decision_is_lost_or_on_another_picture():
    machine_settings = settings(
        max_examples=20, stateful_step_count=40, suppress_health_check=list(HealthCheck)
    )
    with make_identity_machine() as (machine, step_counts):
        run_state_machine_as_test(machine, settings=machine_settings)
    assert all(step_counts[name] for name in ("rescan", "file", "undo", "export", "edit"))
