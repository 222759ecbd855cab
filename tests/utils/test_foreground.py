from concurrent.futures import ThreadPoolExecutor, wait

from mediatable.utils import foreground
from mediatable.utils.foreground import ForegroundGate


def test_background_thread_waits_for_the_outermost_hold(monkeypatch):
    monkeypatch.setattr(foreground, "MAX_WAIT_SECONDS", 60)
    gate = ForegroundGate()
    with ThreadPoolExecutor(1) as executor:
        with gate.hold():
            gate.wait()  # The main thread never waits.
            with gate.hold():
                future = executor.submit(gate.wait)
            assert not wait([future], 0.05).done
        assert wait([future], 30).done


def test_holder_that_needs_a_background_thread_delays_it_once(monkeypatch):
    monkeypatch.setattr(foreground, "GRACE_SECONDS", 60)
    gate = ForegroundGate()
    with ThreadPoolExecutor(1) as executor, gate.hold():
        executor.submit(gate.wait).result(30)
        monkeypatch.setattr(foreground, "MAX_WAIT_SECONDS", 60)
        assert wait([executor.submit(gate.wait)], 30).done
