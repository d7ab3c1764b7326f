import pytest
from matplotlib.layout_engine import ConstrainedLayoutEngine

from detoxy.evaluation import resampling
from detoxy.report import charts, writing


@pytest.fixture
def no_plots(monkeypatch):
    """For tests of the other parts of a report, which take far less time."""
    monkeypatch.setattr(writing, "all_plots", lambda *_: [])


@pytest.fixture
def no_plot_files(monkeypatch):
    """The plots are still drawn for the page, though with no care for their margins."""
    monkeypatch.setattr(ConstrainedLayoutEngine, "execute", lambda *_: None)
    monkeypatch.setattr(charts, "save", lambda *_: None)


@pytest.fixture
def few_resamples(monkeypatch):
    """For tests that look at no interval or p-value."""
    monkeypatch.setattr(resampling, "RESAMPLES", 20)
    monkeypatch.setattr(resampling, "SWAPS", 19)
    monkeypatch.setattr(resampling, "RANKING_RESAMPLES", 10)
    monkeypatch.setattr(resampling, "_MOST_KEPT", 0)
