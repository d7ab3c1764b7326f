"""What the steps of a user's architecture depend on."""

import shutil

from detoxy.config.profile import ROOT, SHIPPED
from detoxy.recipe.plan import make_plan
from detoxy.recipe.records import Records
from detoxy.recipe.request import Request
from detoxy.workdir import Layout

PROFILE = """
e2e:
  fbank: {}
  mine: {model: facebook/wav2vec2-base, frozen: true, file: mine.py, architecture: Mine}
"""


def test_a_users_file_counts_for_its_own_system_wherever_it_lies_and_categories_for_all(tmp_path):
    layout, first = Layout(tmp_path / "work"), tmp_path / "first"
    first.mkdir()
    (first / "own.yaml").write_text(PROFILE)
    (first / "mine.py").write_text("class Mine: ...\n")

    def steps(folder):
        request = Request("./run.sh", ROOT, SHIPPED.parent, str(folder / "own.yaml"), layout.root)
        return [step for step in make_plan(request).steps.values() if step.stage == 5]

    def changed(folder):
        records = Records(layout)
        return {step.name for step in steps(folder) if records.why_due(step) != "unfinished"}

    layout.records.mkdir(parents=True)
    for step in steps(first):
        Records(layout).begin(step)
    moved = shutil.move(first, tmp_path / "moved")
    assert changed(moved) == set()
    (moved / "mine.py").write_text("class Mine:\n    top = 3\n")
    assert changed(moved) == {"train_mine"}
    layout.data("train").mkdir(parents=True)
    (layout.data("train") / "utt2categories").write_text("a insult=1\n")
    assert changed(moved) == {"train_mine", "train_fbank"}
