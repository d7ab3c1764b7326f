"""Three of the fault script's twenty moments."""

import pytest

from tests.cluster.faults import VICTIMS, moments, trial
from tests.cluster.toy import LAST_STAGE


def test_the_moments_cover_every_stage_and_victim():
    assert len(moments()) == 20
    assert {moment.stage for moment in moments()} == set(range(LAST_STAGE + 1))
    assert {moment.victim for moment in moments()} == set(VICTIMS)


@pytest.mark.slow
@pytest.mark.parametrize(("stage", "in_training"), [(4, True), (6, True), (7, False)])
def test_the_same_command_finishes_a_killed_run(toy, tmp_path, stage, in_training):
    moment = next(each for each in moments() if (each.stage, each.in_training) == (stage, in_training))
    outcome = trial(toy, moment, tmp_path / "work")
    assert bool(outcome["resumed"]) == in_training
