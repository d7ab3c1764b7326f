"""Stage 8: one system of a work folder is calibrated, written, checked and described."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from detoxy.datadir.archive import read_index
from detoxy.datadir.directory import read_table
from detoxy.detection.calibration import fused
from detoxy.detection.exported import Decision, Export, SpeechScorer
from detoxy.detection.systems import load_system
from detoxy.export.card import write_card
from detoxy.export.check import AGAIN, EXACT, ROUGH, Sample
from detoxy.export.decisions import FEWEST, Scored, fit_decisions, loss_of_macro_f1
from detoxy.export.writing import (
    ONNX,
    ONNX_INT8,
    beyond_transformers,
    copy_model,
    copy_speech_model,
    write_end_to_end,
)
from detoxy.files import atomic, move_aside, read_json
from detoxy.models.checkpoint import share_weights
from detoxy.models.classifier import read_description
from detoxy.models.decoding import BatchDecoder
from detoxy.models.design import CODE
from detoxy.models.device import Device, choose_device
from detoxy.models.encoder import FBANK_OPTIONS
from detoxy.progress import progress
from detoxy.workdir import Layout

MOST_INT8_COST = 0.005
_OWN_CLASS = (
    "Check that `save` and `load` keep all of the model, and that no clip's score depends on its batch"
)


@dataclass(frozen=True)
class Candidate:
    """A system, by the names of its experiments and the folders of its models."""

    name: str
    sets: Sequence[str]
    # `speech`, `asr` and `text`, or for a fusion all three.
    models: dict[str, Path]
    # The experiments of its recogniser, and of the classifier that was trained for it.
    recogniser: str | None = None
    trained: str | None = None
    language: str = "en"
    calibrate: bool = True
    # In a fusion, that of `speech`, and the row of its cascade.
    weight: float | None = None
    cascade: str | None = None
    # The text model that `speech` learnt from too, if any.
    teacher: str | None = None
    # For its card.
    origins: Sequence[str] = ()
    notes: Sequence[str] = ()
    table: Sequence[str] = ()


def _tolerance(system: Candidate, layout: Layout, device: Device) -> float:
    """That of fp32, unless the scores or this check may have been computed in bf16 or int8."""
    if device.exact:
        return EXACT
    if (speech := system.models.get("speech")) and (
        system.weight is not None or "layers" in read_description(speech)
    ):
        return ROUGH
    hardware = read_json(layout.history(system.trained))["hardware"] if system.trained else ""
    return ROUGH if "bf16" in f"{device} {hardware}" else EXACT


def _check(export: Export, system: Candidate, sample: Sample, layout: Layout, device: Device) -> None:
    # Its code, if it has any, is the user's own file.
    loaded = load_system(export.folder, device, trust_code=True, check_language=False)
    tolerance, dump = _tolerance(system, layout, device), layout.dump("dev")
    if isinstance(scorer := loaded.scorer, SpeechScorer):
        found = export.calibrate([scorer.probabilities(clip.read()) for clip in sample.clips(dump)])
        sample.hold(export, found, tolerance, "the export", _OWN_CLASS if scorer.model.setup.code else AGAIN)
        return
    assert loaded.cascade, "what is not end to end is a cascade"
    texts = read_table(
        layout.hypotheses(system.recogniser, "dev") if system.recogniser else layout.text("dev") / "text"
    )
    expected = [texts[key] for key in sample.ids]
    if system.recogniser:
        words = dict(BatchDecoder(loaded.cascade.asr, device)(sample.clips(dump)))
        sample.hold_words(export, [words[key] for key in sample.ids], expected, device.exact)
    if export.weight is None:
        sample.hold(export, loaded.cascade.score_texts(expected), tolerance, "the exported text model", AGAIN)
        return
    listener, rows = SpeechScorer(export, device, trust_code=True), scorer(expected)
    heard = [listener.probabilities(clip.read())[0] for clip in sample.clips(dump)]
    rows[:, 0] = fused(heard, rows[:, 0], export.weight)
    sample.hold(export, export.calibrate(rows), tolerance, "the exported fusion", AGAIN)


def _add_onnx(export: Export, dev: Scored, sample: Sample, dump: Path, is_exact: bool) -> float:
    """Write the graph, and its int8 form if that is as good. Returns the most macro-F1 that int8 costs."""
    from detoxy.export.onnx_model import run_onnx, write_int8, write_onnx

    full, small = export.folder / ONNX, export.folder / ONNX_INT8
    write_onnx(export, full)
    checked = [clip.read() for clip in sample.clips(dump)]
    if not is_exact:
        # The graph is in fp32, and the export has been held to the scores in their own precision.
        scorer = SpeechScorer(export, choose_device("fp32", 0))
        sample = Sample(sample.ids, np.array([scorer.probabilities(clip) for clip in checked]))
    remedy = "Export without it, with --overrides export.onnx=false"
    sample.hold(export, run_onnx(full, checked), EXACT, "the ONNX graph", remedy)
    write_int8(full, small)
    by_id = {clip.id: clip for clip in read_index(dump)}
    in_int8 = run_onnx(small, (by_id[key].read() for key in progress(dev.ids, "int8 on dev", len(dev.ids))))
    cost = loss_of_macro_f1(dev, export, in_int8)
    if cost >= MOST_INT8_COST:
        small.unlink()
    return cost


def _no_graph(export: Export, speech: Path) -> str | None:
    """What the user should know of an end-to-end model that gets no ONNX graph."""
    if part := beyond_transformers(speech):
        return f"It runs in DeToxy alone, with no ONNX graph: transformers' classifiers cannot hold {part}."
    # A single ONNX file holds less than 2 GiB.
    if (export.folder / "model.safetensors").stat().st_size > 2 * 10**9:
        return "It has no ONNX graph, since the model is larger than one file can hold."
    return None


def export_system(
    system: Candidate, layout: Layout, out: Path, device: Device, fbank_options: Path, onnx: bool = True
) -> list[str]:
    """Returns what to tell the user: where the export is, and any remarks, which its card has too."""
    sets = {name: Scored.read(layout.scores(system.name, name), layout.text(name)) for name in system.sets}
    dev, is_fused = sets["dev"], system.weight is not None
    speech = None if is_fused else system.models.get("speech")
    as_it_is = Decision(), dict.fromkeys(dev.categories, Decision())
    toxicity, categories = fit_decisions(dev) if system.calibrate else as_it_is
    text_calibration = None
    if system.cascade and system.calibrate:
        alone = Scored.read(layout.scores(system.cascade, "dev"), layout.text("dev"))
        text_calibration = fit_decisions(alone)[0].calibration
    sample, remarks, int8_cost = Sample.of(dev), [], None
    with atomic(out) as folder:
        folder.mkdir()
        export = Export(
            folder,
            system.name,
            "fusion" if is_fused else "end_to_end" if speech else "cascade",
            toxicity.calibration,
            toxicity.threshold,
            list(system.notes),
            system.language,
            categories,
            system.weight,
            text_calibration,
        )
        if speech:
            write_end_to_end(speech, export, fbank_options)
        else:
            copy_model(system.models["asr"], export.asr)
            copy_model(system.models["text"], export.text)
        if is_fused:
            copy_speech_model(system.models["speech"], export.speech, export.asr)
        export.write()
        _check(export, system, sample, layout, device)
        if speech and (remark := _no_graph(export, speech)):
            remarks.append(remark)
        elif speech and onnx and not (folder / FBANK_OPTIONS).exists():
            is_exact = _tolerance(system, layout, device) == EXACT
            int8_cost = _add_onnx(export, dev, sample, layout.dump("dev"), is_exact)
        if not (speech or system.recogniser):
            remarks.append("Its figures are from written text: it was not measured behind its recogniser.")
        if dev.rare and system.calibrate:
            remarks.append(
                f"Dev has under {FEWEST} yeses or noes for {', '.join(dev.rare)}: "
                "no calibration, and a threshold of 0.5."
            )
        share_weights(folder)
        write_card(export, layout, sets, system.origins, system.table, remarks, int8_cost, system.teacher)
        # The recipe has moved a stale export already, but not one that is damaged or is written by hand.
        if out.exists():
            move_aside(out)
    trust = " --trust-code" if (out / export.speech.name / CODE).exists() else ""
    return [f"{system.name} is in {out}: use it with detoxy score{trust} --model", *remarks]
