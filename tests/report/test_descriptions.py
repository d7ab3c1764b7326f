import pytest

from detoxy.config.profile import ROOT, SHIPPED, load_profile
from detoxy.errors import UserError
from detoxy.recipe.records import describe
from detoxy.recipe.request import Request
from detoxy.recipe.run import Run
from detoxy.report import descriptions
from local import export, report
from tests.recipe.shell import contents


def test_the_models_of_mini_are_named_and_its_toys_are_marked():
    profile = load_profile(SHIPPED / "mini.yaml")
    assert descriptions.recognisers(profile)["toy"] == "Toy wav2vec 2.0 (CTC: clean)"
    speech = descriptions.speech_classifiers(profile)
    assert (speech["fbank"], speech["w2v_l9"], speech["toy_w2v"]) == (
        "Log-mel filter bank",
        "wav2vec 2.0 BASE 960h, layer 9, fine-tuned",
        "Toy wav2vec 2.0, fine-tuned",
    )


def test_published_and_own_models_are_told_apart():
    paper, published = (load_profile(SHIPPED / f"{name}.yaml") for name in ("paper", "pretrained"))
    assert descriptions.speech_classifiers(paper)["w2v_frozen"] == "Own wav2vec 2.0 BASE, frozen"
    assert descriptions.speech_classifiers(published)["w2v_frozen"] == "wav2vec 2.0 BASE, frozen"
    assert descriptions.recognisers(published)["ls"] == "wav2vec 2.0 LARGE 960h"
    starts = {name: (config.model, True) for name, config in paper.text.items()}
    assert descriptions.text_models(paper, starts) == {
        "cc": "BERT-base, fine-tuned on Civil Comments",
        "db": "BERT-base, fine-tuned",
    }


def test_a_title_hides_no_toy_a_path_shows_no_folder_and_no_two_are_alike():
    overrides = "e2e.*.title=Ours e2e.w2v_frozen.title=null e2e.w2v_frozen.model=/home/ann/exp/big/model"
    titles = descriptions.speech_classifiers(load_profile(SHIPPED / "mini.yaml", overrides))
    assert [titles[name] for name in ("toy_w2v", "w2v", "w2v_l9", "w2v_frozen")] == [
        "Ours (toy)",
        "Ours (w2v)",
        "Ours (w2v_l9)",
        "big, frozen",
    ]


def test_a_title_reaches_the_report_and_makes_no_other_step_stale(tmp_path):
    def planned(overrides=""):
        run = Run(Request("./run.sh", ROOT, SHIPPED.parent, "mini", tmp_path, overrides=overrides))
        progress = run.progress(run.plan.lines[-1])
        steps = (*run.plan.steps.values(), *report.conclude(progress), *export.conclude(progress))
        return {step.name: describe(step, tmp_path) for step in steps}, {
            row.name: row.title for row in contents(run).rows
        }

    before, titles = planned()
    assert titles["ls_cc"] == "wav2vec 2.0 BASE 960h + toxic-bert"
    after, titles = planned("e2e.*.title=A asr.*.title=B text.db.title=C report.plotted=[w2v]")
    assert (titles["ls_db"], titles["fbank"]) == ("B (ls) + C", "A (fbank)")
    assert {name for name in after if after[name] != before[name]} == {"report"}
    with pytest.raises(UserError, match="did you mean 'ls_db'"):
        planned("report.plotted=lsdb")
