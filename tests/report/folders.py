"""Work folders with generated scores, in which the truth about each system is known."""

import numpy as np

from detoxy.datadir.archive import append_clip
from detoxy.datadir.categories import write_categories
from detoxy.datadir.directory import Utterance, read_labels, write_directory, write_table
from detoxy.evaluation.scores import write_scores
from detoxy.files import write_json, write_lines
from detoxy.report.contents import Contents, SystemRow

SETS = ["dev", "test", "test_trigger"]
CLASSES = ["kind:hate", "kind:neither", "kind:offensive"]
NOUNS = ["cat", "boat", "lamp", "road", "film", "song", "coat", "tree", "book", "door"]


def sentence(number, toxic):
    words = " ".join(NOUNS[int(digit)] for digit in f"{number:03d}")
    return f"The {words} is {'vile' if toxic else 'fine'}."


def write_sets(work, text=True, sets=SETS):
    """Test has 30 sentences twice each. A third are toxic, and the first 12 are in train."""
    numbers = {"train": range(90), "dev": range(200, 230), "test": [*range(78, 108)] * 2}
    for name, members in numbers.items():
        rows = [
            Utterance(
                f"{name}-{at:03d}",
                name,
                sentence(number, number % 3 == 0) if text else None,
                int(number % 3 == 0),
                ("ljspeech" if number % 2 else "vctk") if text else None,
            )
            for at, number in enumerate(members)
        ]
        write_directory(work / "data/text" / name, rows)
    if "test_trigger" in sets:
        # Two of its sentences are in train.
        texts = [sentence(1, False), sentence(2, False), *(f"No {noun} is vile." for noun in NOUNS[:8])]
        rows = [Utterance(f"t-{at}", "t", text, 0, "vctk") for at, text in enumerate(texts)]
        write_directory(work / "data/text/test_trigger", rows)
    write_lines(work / "data/text/rows.tsv", ["set\trows\tkept", "train\t90\t90"])


def write_system(work, name, skill, seed=0, sets=SETS, file="scores", without=()):
    """Scores whose classes lie `skill` standard deviations apart."""
    random = np.random.default_rng(seed)
    for each in sets:
        labels = {
            key: label for key, label in read_labels(work / "data/text" / each).items() if key not in without
        }
        logits = skill * (np.array(list(labels.values())) - 0.5) + random.normal(size=len(labels))
        write_scores(work / "exp" / name / each / file, labels, 1 / (1 + np.exp(-2 * logits)))


def write_breakdown(work, systems, sets=SETS):
    """Two categories, of which one is soft and one partly empty, a label of three classes, and accents."""
    random = np.random.default_rng(7)
    for each in ("train", *sets):
        folder, rows = work / "data/text" / each, {}
        for at, (key, label) in enumerate(read_labels(folder).items()):
            rows[key] = {"insult": label * (1 + at % 4) / 4} | (
                {"threat": label * (at % 4 == 1)} if at % 2 else {}
            )
            rows[key] |= dict(zip(CLASSES, np.eye(3)[2 * (at % 2) if label else 1], strict=True))
        write_categories(folder / "utt2categories", rows)
        write_table(
            folder / "utt2accent", zip(rows, ["scottish", "indian", "indian", "", "us"] * 20, strict=False)
        )
        for system in systems if each != "train" else ():
            scores = {
                key: {
                    name: 0.35 * row.get(name, 0) + 0.65 * random.random()
                    for name in ("insult", "threat", *CLASSES)
                }
                for key, row in rows.items()
            }
            write_categories(work / "exp" / system / each / "categories", scores)


def write_probe(work, name, skills):
    for layer, skill in enumerate(skills):
        write_system(work, name, skill, layer, file=f"scores.{layer}")
    write_json(work / "exp" / name / "layers.json", {"format": 1, "layers": list(range(len(skills)))})


def write_recogniser(work, name, wer, words="some words"):
    lines = (f"{each}\t1000\t{round(1000 * wer)}\t{wer}" for each in SETS)
    write_lines(work / "exp" / name / "wer.tsv", ["set\twords\terrors\twer", *lines])
    for each in SETS:
        ids = read_labels(work / "data/text" / each)
        write_lines(work / "exp" / name / each / "text", (f"{key} {words}" for key in ids))


def write_history(work, name, epochs=4):
    history = [
        {"epoch": at, "train_loss": 0.7 / at, "dev_loss": 0.4 + 0.2 / at, "dev_macro_f1": 0.85 - 0.2 / at}
        for at in range(1, epochs + 1)
    ]
    record = {"best_epoch": max(epochs - 1, 1), "epochs": history, "hardware": "an abacus"}
    write_json(work / "exp" / name / "history.json", record)


def write_clips(work, seconds=0.5):
    folder, lines = work / "dump/test", []
    folder.mkdir(parents=True)
    tone = (0.3 * np.sin(np.arange(int(16000 * seconds)) * 2 * np.pi * 440 / 16000)).astype(np.float32)
    with (folder / "audio.ark").open("wb") as archive:
        for key in read_labels(work / "data/text/test"):
            samples, offset, size, checksum = append_clip(archive, key, [tone], "WAV")
            lines.append(f"{key} {samples} audio.ark {offset} {size} {checksum}")
    write_lines(folder / "index", lines)


def write_everything(work):
    """A run with every kind of system, in the sets that `write_sets` left."""
    rows = [
        SystemRow("gold_db", "gold_db", trained="text_db", models=["Reference transcript", "BERT"]),
        SystemRow("ls_db", "ls_db", "asr_ls", "text_db", models=["wav2vec 2.0 BASE", "BERT"]),
        SystemRow("w2v", "w2v", trained="w2v", models=["toy wav2vec 2.0"]),
        SystemRow("w2v_seed2", "w2v", trained="w2v_seed2", repeats="w2v", models=["toy wav2vec 2.0"]),
    ]
    for seed, row in enumerate(rows):
        write_system(work, row.name, 2, seed)
        write_history(work, row.trained, epochs=1 + seed)
    write_recogniser(work, "asr_ls", 0.2, "heard <i>words</i>")
    write_breakdown(work, ["ls_db", "w2v", "w2v_seed2"])
    write_probe(work, "probe", [layer / 5 for layer in range(11)])
    write_clips(work)
    write_lines(work / "data/coverage.tsv", ["set\tcorpus\trows\tfound", "test\tvctk\t31\t30"])
    command = (
        "./run.sh --workdir '/home/ann/my work' --labels /site/secret/tables --overrides a.model=org/name"
    )
    write_lines(work / "log/commands", [f"2026-01-02 03:04\t{command}"])
    return Contents(rows, SETS, True, ["The model is a toy."], ["probe"])
