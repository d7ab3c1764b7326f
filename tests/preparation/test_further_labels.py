"""Shares, categories and attributes through stage 1, and what a change to them makes due."""

from dataclasses import replace

import pytest

from detoxy.config.profile import load_profile
from detoxy.datadir.attributes import read_attributes
from detoxy.datadir.columns import LabelColumns
from detoxy.datadir.directory import read_directory
from detoxy.errors import UserError
from detoxy.preparation.own import is_text_only
from tests.audio.sounds import noise, save
from tests.cli.calling import detoxy  # noqa: F401
from tests.corpora.stages import all_steps, make_context, run, run_labelled
from tests.corpora.standins import HEADER, write_table
from tests.datadir.support import write_files
from tests.recipe.test_own_sets import finish, planned, write_set

SETS = ("train", "dev", "test")


def settle(home, data="data", **options):
    """Run stages 0 to 2 until nothing is due. Gives the scripts that ran."""
    ran = set()
    while (now := planned(home, data, **options)).due():
        ran |= finish(now)
    return ran


def rows_of(place):
    return {row.id: row for name in SETS for row in read_directory(place(name))}


def test_a_directorys_labels_are_carried_and_a_change_to_them_leaves_the_audio_alone(tmp_path):
    write_set(data := tmp_path / "data", "abc")
    layout = planned(tmp_path).layout
    assert "dump_audio" in settle(tmp_path)
    assert not [*layout.root.rglob("utt2categories")]
    write_files(data, spk2gender="a f\nb m\n", utt2categories="a-1 insult=0.5 k:x=1\nb-1 k:y=1\n")
    assert settle(tmp_path) == {"prepare_own_data", "check_audio", "prepare_audio"}
    for place in (layout.text, layout.data):
        rows = rows_of(place)
        assert rows["a-1"].categories == {"insult": 0.5, "k:x": 1, "k:y": 0} and not rows["a-0"].categories
        assert [rows[f"{who}-0"].attributes for who in "abc"] == [{"gender": "f"}, {"gender": "m"}, {}]
    (data / "spk2gender").rename(data / "spk2sex")
    (data / "utt2categories").unlink()
    assert "prepare_audio" in settle(tmp_path)
    assert {path.name for path in layout.data_root.rglob("utt2[cgs]*")} == {"utt2spk", "utt2sex"}
    assert not [*layout.root.rglob("*.old1")]


def test_a_profile_names_the_columns_of_its_table(tmp_path):
    lines = ["audio;speaker;al;bo;Drohung;accent"]
    for at, who in enumerate("aabbcc"):
        save(tmp_path / f"{at}.wav", noise(0.2, seed=at))
        lines.append(f"{at}.wav;{who};{at % 2};0;{'25 %' if at else ''};{who.upper()}")
    (tmp_path / "t.csv").write_text("\n".join(lines))
    assert "labels.label or labels.categories names" in " ".join(planned(tmp_path, "t.csv").problems())
    settle(tmp_path, "t.csv", overrides="labels.label=al,bo labels.categories=threat=Drohung", stop_stage=1)
    rows = rows_of(planned(tmp_path).layout.data)
    assert [(rows[key].share, rows[key].categories, rows[key].attributes) for key in "03"] == [
        (None, {}, {"accent": "A"}),
        (0.5, {"threat": 0.25}, {"accent": "B"}),
    ]
    assert "import_table" in settle(tmp_path, "t.csv", overrides="labels.label=al,bo", stop_stage=1)
    assert not rows_of(planned(tmp_path).layout.text)["3"].categories


def test_a_new_recipe_for_a_table_of_text_has_only_text_models(tmp_path, detoxy):  # noqa: F811
    write_table(tmp_path / "chat.csv", [(f"line {at}", at % 2, 0) for at in range(12)], ("text", "a", "b"))
    detoxy("new", str(tmp_path / "mine"), "--data", str(tmp_path / "chat.csv"), "--categories", "a,b")
    profile = load_profile(tmp_path / "mine" / "profiles" / "own.yaml")
    assert profile.text and not (profile.asr or profile.e2e) and profile.labels.categories == ["a", "b"]
    run(context := replace(make_context(tmp_path), profile=profile), "import_table", "prepare_own_data")
    rows = rows_of(context.layout.text).values()
    assert {row.text: row.categories["a"] for row in rows} == {f"line {at}": at % 2 for at in range(12)}
    assert "has no audio; choose systems that read only text" in all_steps(context)["check_audio"].obstacle


def test_a_fault_does_not_make_a_table_of_text_pass_for_speech(tmp_path):
    write_table(tmp_path / "chat.csv", [("hi", "spam"), ("bye", "neither")], ("text", "label"))
    with pytest.raises(UserError, match="--harmless"):
        is_text_only(tmp_path / "chat.csv", LabelColumns())
    write_table(tmp_path / "clips.csv", [("a.wav", "spam")], ("File name", "label"))
    assert not is_text_only(tmp_path / "clips.csv", LabelColumns())


def test_label_tables_and_common_voice_give_attributes_but_a_synthetic_voice_has_no_accent(tmp_path):
    speakers = ["client_id\tpath\tsentence\tage\tgender\taccents"]
    for at, table in enumerate(("train", "valid", "test")):
        save(tmp_path / "cv" / "clips" / f"common_voice_en_{at}.mp3", noise(0.3, seed=at))
        speakers.append(f"s{at}\tcommon_voice_en_{at}.mp3\thi\tteens\t\tIndia and South Asia")
        row = ("Common Voice", f"common_voice_en_{at}", "hi", "2/3", "", "", 0.5, "x")
        write_table(
            tmp_path / "labels" / f"{table}.csv", [row], (*HEADER, "threat" if at else "insult", "notes")
        )
    (tmp_path / "cv" / "validated.tsv").write_text("\n".join(speakers))
    corpora = {"COMMONVOICE": str(tmp_path / "cv")}
    context = make_context(tmp_path, tmp_path / "labels", corpora, categories=["insult", "threat"])
    run_labelled(context)
    for place in (context.layout.text, context.layout.data):
        first, second, _ = rows_of(place).values()
        assert (first.label, first.share) == (1, pytest.approx(2 / 3))
        assert (first.categories, second.categories) == ({"insult": 0.5}, {"threat": 0.5})
        assert first.attributes == {"accent": "India and South Asia", "age": "teens"}
    assert (
        "not used: 'notes'. To keep one, name it in labels.categories"
        in context.layout.column_notes.read_text()
    )

    voices = {name: ["en_US-john-medium"] for name in SETS}
    labels = replace(context.profile.labels, audio="synthetic", voices=voices)
    run(replace(context, profile=replace(context.profile, labels=labels)), "prepare_text")
    [row] = read_directory(context.layout.candidates / "train")
    assert row.categories == {"insult": 0.5} and set(read_attributes(context.layout.text("train"))) == {
        "corpus"
    }
    with pytest.raises(SystemExit, match=r"labels\.categories has 'insults', and no table"):
        run(make_context(tmp_path, tmp_path / "labels", categories=["insults"]), "prepare_text")


@pytest.mark.parametrize(
    ("labels", "message"),
    [({"corpus": "convabus"}, "did you mean 'convabuse'"), ({"corpus": "civil_comments"}, "has no test set")],
)
def test_what_cannot_be_the_labelled_set(tmp_path, labels, message):
    with pytest.raises(UserError, match=message):
        all_steps(make_context(tmp_path, **labels))
