"""What each shipped profile plans, and how jobs are sized."""

from dataclasses import replace

import pytest

from detoxy.config.profile import ROOT, SHIPPED
from detoxy.config.schema import Cluster
from detoxy.errors import UserError
from detoxy.launch import submit
from detoxy.recipe.jobs import launcher_for, size_jobs
from detoxy.recipe.plan import make_plan
from detoxy.recipe.records import describe
from detoxy.recipe.request import Request
from detoxy.recipe.run import Run
from detoxy.report.paper import PAPER
from tests.recipe.shell import contents


@pytest.fixture
def asked(tmp_path):
    return Request("./run.sh", ROOT, SHIPPED.parent, "mini", tmp_path / "work")


def names(request):
    return {step.name for step in make_plan(request).chosen()}


@pytest.mark.parametrize(
    ("profile", "absent"), [("paper", ()), ("pretrained", ()), ("voiced", ("cv_", "swbd_"))]
)
def test_a_profile_has_the_papers_rows_for_which_it_has_models(asked, profile, absent):
    rows = {
        step.about.name for step in make_plan(replace(asked, profile=profile)).steps.values() if step.about
    }
    assert rows & PAPER.keys() == {name for name in PAPER if not name.startswith(absent)}
    assert rows == PAPER.keys() if profile == "paper" else "whisper_tox" in rows


def test_convabuse_needs_no_audio_and_a_mixed_model_needs_each_of_its_sets(asked):
    def needed(overrides=""):
        run = Run(replace(asked, profile="convabuse", labels=None, systems="", overrides=overrides))
        return {step.name for step, _ in run.due()}

    alone = needed()
    assert {"prepare_convabuse", "train_text_adapter", "score_gold_published", "report"} <= alone
    assert not any(name.startswith(("dump", "synthesise", "export")) for name in alone)
    mixed = needed("'text.adapter.train={labelled: 1, davidson: 0.5, toxic_spans: 0}'")
    assert {name for name in mixed - alone if name.startswith("prepare")} == {"prepare_davidson"}


def test_cc_is_trained_only_if_civil_comments_is_set(asked, tmp_path):
    asked = replace(asked, systems="gold_cc")
    assert names(asked) == {"prepare_text", "model_unitary--toxic-bert", "score_gold_cc"}
    assert names(replace(asked, corpora={"CIVIL_COMMENTS": str(tmp_path)})) == {
        *("prepare_text", "prepare_civil_comments", "model_google-bert--bert-base-uncased"),
        *("train_text_cc", "score_gold_cc"),
    }


def test_text_systems_need_no_corpus_and_others_say_which(asked):
    assert Run(replace(asked, profile="paper", systems="gold_db")).problems() == []
    problems = Run(replace(asked, profile="paper", systems="pretrain_base")).problems()
    assert all(name in " ".join(problems) for name in ("LIBRILIGHT", "COMMONVOICE", "SWBD", "FISHER"))


def test_a_tag_goes_to_what_the_overrides_change_and_all_that_follows(asked):
    plan = make_plan(
        replace(asked, tag="x", overrides="asr.cv.units=sentencepiece e2e.fbank.training.patience=1")
    )
    assert plan.context.layout.tagged == {"asr_cv", "cv_cc", "cv_db", "fbank"}
    assert asked.workdir / "exp/asr_cv_x/test/text" in plan.steps["score_cv_db_x"].inputs
    assert asked.workdir / "exp/text_db/model" in plan.steps["score_cv_db_x"].inputs


def test_a_tagged_report_watches_the_scores_of_the_plain_twin_too(asked):
    tagged = Run(replace(asked, systems="fbank", tag="x", seed="2"))
    both = replace(
        contents(tagged), rows=[*contents(tagged).rows, make_plan(asked).steps["score_fbank"].about]
    )
    expected = {asked.workdir / f"exp/{name}/dev/scores" for name in ("fbank", "fbank_x")}
    assert expected <= set(both.table_files(tagged.layout)) & set(both.files(tagged.layout))


def test_further_seeds_train_only_the_classifiers_again(asked):
    once, thrice = (
        names(replace(asked, seed=seed, systems="cv_db,cv_cc,w2v_frozen")) for seed in ("1", "1,2,7")
    )
    repeated = ("train_text_db", "score_cv_db", "train_w2v_frozen", "score_w2v_frozen")
    assert thrice == once | {f"{name}_seed{seed}" for name in repeated for seed in (2, 7)}


def test_frozen_systems_and_the_probe_share_one_pass_of_the_encoder(asked):
    steps = make_plan(replace(asked, systems="w2v_frozen,layers")).chosen()
    assert [step.name for step in steps if step.script == "encode_layers"] == [
        "encode_means_facebook--wav2vec2-base-960h"
    ]


def test_only_a_table_with_a_speech_system_says_that_its_audio_is_synthetic(asked):
    systems = ("gold_db", "gold_db,ls_db", "layers")
    assert [contents(Run(replace(asked, systems=each))).synthetic for each in systems] == [False, True, True]


@pytest.mark.parametrize("profile", ["paper", "pretrained", "voiced"])
def test_the_test_sets_are_inputs_of_no_training(asked, profile):
    for step in make_plan(replace(asked, profile=profile)).steps.values():
        if step.name.startswith("train_"):
            assert not any(part.startswith("test") for path in step.inputs for part in path.parts[-2:])


def test_degraded_copies_are_made_and_decoded_only_for_those_who_ask(asked):
    plain = names(asked := replace(asked, systems="cv_db,w2v"))
    more = {
        "e2e.w2v.augment=true": {"dump_train_augmented"},
        "text.db.heard_by=cv": {"decode_train_asr_cv"},
        "text.db.heard_by=cv text.db.augment=true": {
            *("dump_train_augmented", "decode_train_asr_cv", "decode_train_augmented_asr_cv")
        },
        "robustness.systems=[w2v,cv_db]": set(),
    }
    assert {words: names(replace(asked, overrides=words)) - plain for words in more} == more
    stressed = names(replace(asked, overrides="robustness.systems=[w2v,cv_db]", systems="robustness"))
    assert stressed == plain | {
        "dump_test_conditions",
        "decode_test_conditions_asr_cv",
        "stress_w2v",
        "stress_cv_db",
    }


def test_a_text_model_that_learnt_from_synthetic_speech_says_so_even_on_gold_text(asked):
    gold = replace(asked, profile="voiced", systems="gold_db")
    assert not contents(Run(gold)).synthetic
    assert contents(Run(replace(gold, overrides="text.db.heard_by=ls"))).synthetic


def test_the_test_on_degraded_audio_names_its_key_when_it_cannot_run(asked):
    with pytest.raises(UserError, match=r"name systems in robustness\.systems"):
        names(replace(asked, systems="robustness"))
    with pytest.raises(UserError, match=r"has 'whisper_tox'.* to \[\] if"):
        names(replace(asked, profile="voiced", overrides="text.tox=null"))


def test_a_recogniser_that_only_has_more_to_decode_takes_no_tag(asked):
    plan = make_plan(replace(asked, tag="x", overrides="text.db.heard_by=ls text.db.augment=true"))
    assert plan.context.layout.tagged == {"text_db", "gold_db", "ls_db", "cv_db", "swbd_db", "toy_db"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("text.db.heard_by=sl", "text.db.heard_by has 'sl'"),
        ("text.cc.heard_by=ls", "needs `train: labelled`"),
        ("text.db.train=[labelled,conv_abuse]", "has 'conv_abuse'; did you mean 'convabuse'"),
        ("text.db.train.labelled=0", "no set with a weight above 0"),
        ("text.db.train.labelled=-1", "expected at least 0"),
        ("text.db.train=null text.db.adapter.rank=4", "needs a set in `train`"),
        ("text.db.augment=true", "needs a recogniser in heard_by"),
        ("robustness.systems=gold_db", "'gold_db', which is no speech system"),
        ("augment.effects=[echo]", "augment.effects is 'echo'"),
    ],
)
def test_a_key_that_cannot_work_is_named(asked, overrides, message):
    with pytest.raises(UserError, match=message):
        make_plan(replace(asked, overrides=overrides))


def test_run_sh_has_every_script_after_those_that_it_needs_and_each_has_a_revision(asked):
    scripts = {path for path in (ROOT / "local").glob("*.py") if path.stem != "__init__"}
    for profile in ("mini", "paper"):
        plan = Run(replace(asked, profile=profile, corpora={"LIBRISPEECH": "download"})).plan
        assert sorted(line.script for line in plan.lines) == sorted(scripts)
        for name, step in plan.steps.items():
            assert step.revision >= 1
            assert all(plan.position(plan.steps[need]) < plan.position(step) for need in plan.needs[name])


def test_a_fault_of_the_export_stops_only_a_run_that_covers_it(asked):
    asked = replace(asked, systems="fbank", overrides="export.system=w2v")
    assert "add it to --systems" in Run(asked).problems()[0]
    assert Run(replace(asked, stop_stage=7)).problems() == []
    assert "export.system" not in str(Run(replace(asked, stage=9)).problems())


def test_a_work_folder_of_a_later_format_is_refused(asked):
    (asked.workdir / "steps").mkdir(parents=True)
    (asked.workdir / "steps" / "format").write_text("3")
    with pytest.raises(UserError, match="has format 3"):
        Run(asked)


@pytest.mark.parametrize(("launcher", "gpus", "tasks"), [("utils/run.pl", 2, 2), ("utils/slurm.pl", 8, 64)])
def test_only_jobs_that_use_a_gpu_ask_for_one(asked, monkeypatch, launcher, gpus, tasks):
    monkeypatch.setattr(submit, "select_gpus", lambda: submit.UsableGpus(2))
    monkeypatch.setattr(submit, "cpu_count", lambda: 4)
    plan = make_plan(replace(asked, profile="paper"))
    sized = size_jobs(
        list(plan.steps.values()), launcher_for(launcher, asked, Cluster(nj=64, ngpu=8)), plan.context.layout
    )
    by_name = {job.step.name: job for job in sized}
    expected = {
        "train_pretrain_base": gpus,
        "train_w2v": gpus,
        "train_w2v_frozen": 0,
        "decode_asr_ls": 1,
        "dump_train": 0,
        "train_fbank": 0,
    }
    for name, count in expected.items():
        words = by_name[name].size.options()
        assert words[words.index("--gpu") + 1] == str(count)
    assert by_name["decode_asr_ls"].size.tasks == tasks


def test_gpus_for_the_cluster_do_not_stop_downloads_on_the_login_node(asked, monkeypatch):
    monkeypatch.setattr(submit, "select_gpus", submit.UsableGpus)
    plan, local = make_plan(asked), launcher_for("utils/run.pl", replace(asked, ngpu=8), Cluster())
    downloads = [step for step in plan.steps.values() if step.stage == 0]
    assert {job.size.gpus for job in size_jobs(downloads, local, plan.context.layout)} == {0}
    with pytest.raises(UserError, match="has 0 that PyTorch can use"):
        size_jobs([plan.steps["decode_asr_ls"]], local, plan.context.layout)


def test_a_language_reaches_every_step_that_handles_words_and_no_other(asked, tmp_path):
    def described(overrides):
        run = Run(replace(asked, overrides=overrides, corpora={"CIVIL_COMMENTS": str(tmp_path)}))
        return {step.name: (step.script, describe(step, asked.workdir)) for step in run.wanted()}

    english, german = described(""), described("language=de-AT")
    assert english == described("language=EN")
    assert not any("--language" in text or '"language"' in text for _, text in english.values())
    changed = {name: script for name, (script, text) in german.items() if (script, text) != english[name]}
    assert set(changed.values()) == {
        *("prepare_text", "synthesise", "train_ctc", "decode", "score_wer"),
        *("train_text", "score_text", "report", "export"),
    }
    assert "train_text_cc" in english.keys() - changed.keys()
    assert all('"de"' in german[name][1] for name in changed)


@pytest.mark.parametrize("written", ["German", "no", "12"])
def test_a_language_that_is_no_code_is_refused(asked, written):
    with pytest.raises(UserError, match=r"language is .*; expected a code"):
        make_plan(replace(asked, overrides=f"language={written}"))
