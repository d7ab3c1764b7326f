import signal
from contextlib import suppress

from detoxy.cli import steps


def test_the_signal_that_follows_the_last_request_raises_nothing(monkeypatch):
    monkeypatch.setattr(steps, "_words", lambda: iter(()))
    monkeypatch.setattr(steps, "_answer", lambda _: None)
    before = {name: signal.signal(name, steps._stop) for name in (signal.SIGTERM, signal.SIGHUP)}
    quiet = False
    with suppress(KeyboardInterrupt):
        steps._serve(None, {})
        signal.raise_signal(signal.SIGTERM)
        quiet = True
    for name, handler in before.items():
        signal.signal(name, handler)
    assert quiet
