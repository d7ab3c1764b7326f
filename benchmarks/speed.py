"""Time the recipe and its baselines in turn, on the same clips with the same threads.

From the repository's root, after `. ./path.sh`, on an idle machine. docs/performance.md explains the rows.
"""

import argparse
import importlib
import importlib.util
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from speed_cases import inputs
from speed_cases.inputs import Inputs, Timing

from detoxy.audio.decode import probe
from detoxy.audio.search import find_audio
from detoxy.cli.script import Parser, messages
from detoxy.corpora.tables import read_tables
from detoxy.errors import UserError
from detoxy.evaluation.wer import word_errors
from detoxy.preparation.download import fetch_labels

WORK = ("train", "decode", "frozen", "text", "features", "pretrain", "ctc")
ON_REQUEST = ("pretrain_large", "ctc_large")
BY_FAIRSEQ = ("pretrain", "ctc", *ON_REQUEST)
# Arithmetic for a second of sound in BASE, counted as for direct convolutions: the CNN, what lies between
# it and the first layer, and a layer without its attention scores.
CNN_GFLOP, BETWEEN_GFLOP, LAYER_GFLOP = 4.9, 0.51, 0.708
MOST_CLIPS_IN_UPDATES = 1000
# A row's name, its case, and the package that it needs.
OPTIONAL = [
    ("ONNX Runtime int8", "onnx_int8", "onnx"),
    ("faster-whisper", "faster_whisper", "faster_whisper"),
]
Result = dict[str, Any]


def _in_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _case(name: str, given: Inputs, options: dict[str, Any]) -> Timing:
    module, _, function = name.partition(".")
    timing, sys.stdout, started = Timing(), sys.stderr, time.perf_counter()
    getattr(importlib.import_module(f"speed_cases.{module}"), function)(given, timing, **options)
    # Imports and loading are in, and only the interpreter's own start and end are out.
    timing.process_seconds = time.perf_counter() - started
    timing.peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    return timing


def run(name: str, given: Inputs, **options: Any) -> Timing:
    print(f"\nTiming {name} {options or ''}", file=sys.stderr)
    timing: Timing = _in_process(_case, name, given, options)
    return timing


def _machine() -> Result:
    import torch
    from speed_cases.others import matmul_peaks

    from detoxy.models.device import choose_device

    name = (
        torch.cuda.get_device_name()
        if torch.cuda.is_available()
        else torch.cpu.get_capabilities()["cpu_name"]
    )
    return {"name": name, "device": str(choose_device()), "peak_gflops": matmul_peaks()}


def _cases(work: str, given: Inputs, bf16: bool) -> tuple[dict[str, Timing], dict[str, Timing]]:
    """The baselines, of which the fastest counts, and what is shown beside them."""
    if work == "features":
        return {"lhotse": run("others.lhotse_features", given)}, {}
    ways: dict[str, dict[str, Any]] = {"transformers": {}}
    if work == "train":
        ways = {
            "transformers, one at a time": {"at_once": 1},
            "transformers, padded": {"at_once": inputs.CLIPS_IN_BATCH},
        }
    baselines = {name: run(f"stock.{work}", given, **options) for name, options in ways.items()}
    # Where the processor lacks bf16 it is emulated, many times slower than fp32.
    beside = {
        f"{name}, bf16": run(f"stock.{work}", given, bf16=True, **each) for name, each in ways.items() if bf16
    }
    if work == "decode":
        for name, case, package in OPTIONAL:
            if importlib.util.find_spec(package):
                beside[name] = run(f"others.{case}", given)
            else:
                print(f"{name} is left out: pip install -r benchmarks/requirements.txt", file=sys.stderr)
    return baselines, beside


def compare(work: str, given: Inputs, references: dict[str, str], bf16: bool) -> Result:
    ours = run(f"ours.{work}", given)
    baselines, beside = _cases(work, given, bf16)
    baseline = min(baselines.values(), key=lambda timing: timing.seconds)
    result: Result = {"speedup": baseline.seconds / ours.seconds, "cases": {}}
    if work == "decode":
        result["process_speedup"] = baseline.process_seconds / run("ours.command", given).seconds
    for name, timing in ({"ours": ours} | baselines | beside).items():
        result["cases"][name] = {"seconds": timing.seconds, "peak_gb": timing.peak_gb}
        if timing.texts:
            heard = {file.stem: text for file, text in zip(given.to_decode, timing.texts, strict=True)}
            known = {stem: references[stem] for stem in heard if stem in references}
            result["cases"][name]["wer"] = word_errors(known, heard).rate
    return result


def compare_updates(work: str, given: Inputs, peaks: dict[str, float], seconds: float | None) -> Result:
    stage, _, size = work.partition("_")
    options = {"stage": stage, "size": size or "base", "seconds": seconds}
    ours, exact = run("updates.ours", given, **options), run("updates.stock", given, **options)
    ways = ("weights", "autocast") if "bf16" in peaks else ()
    halved = {f"fairseq, bf16 {way}": run("updates.stock", given, bf16=way, **options) for way in ways}
    result: Result = {"speedup": exact.seconds / ours.seconds}
    if halved:
        result["speedup_over_bf16"] = min(timing.seconds for timing in halved.values()) / ours.seconds
    if stage == "ctc":
        result["uncached_speedup"] = exact.first_epoch_seconds / ours.first_epoch_seconds
    result["audio_seconds"] = ours.audio_seconds
    result["share_of_peak"] = ours.gflop / ours.seconds / peaks.get("bf16", peaks["fp32"])
    result["cases"] = {
        name: {
            "seconds": timing.seconds,
            "audio_seconds_per_second": timing.audio_seconds / timing.seconds,
            "peak_gb": timing.peak_gb,
        }
        for name, timing in ({"ours": ours, "fairseq": exact} | halved).items()
    }
    return result


def _sentences(labels: Path, count: int) -> list[tuple[str, int]]:
    rows = [(row.text, row.label) for row in read_tables([labels / "train.csv"])]
    return random.Random(0).sample(rows, min(count, len(rows)))


def memory(scratch: Path, files: list[Path], labels: Path) -> Result:
    """The peak of our training on a little data and on ten times as much."""
    result: Result = {"train": {}, "text": {}}
    for times in (1, 10):
        given = Inputs(scratch / str(times), [], [])
        clips, rows = inputs.sample(files, 12 * times), _sentences(labels, 64 * times)
        inputs.write_sets(given.work, clips, rows)
        result["train"][f"{len(clips)} clips"] = run("ours.train", given, epochs=1).peak_gb
        result["text"][f"{len(rows)} rows"] = run("ours.text", given).peak_gb
    return {"peak_gb": result}


def measure(arguments: argparse.Namespace, scratch: Path) -> Result:
    if not (files := find_audio([arguments.audio.resolve()])):
        raise UserError(f"there is no audio in {arguments.audio}")
    labels = arguments.labels or arguments.audio.resolve().parent / "detoxy-b"
    others = [work for work in arguments.only if work not in BY_FAIRSEQ]
    if (others or arguments.memory) and not (arguments.labels or labels.exists()):
        fetch_labels(labels := scratch / "labels")
    if arguments.memory:
        return memory(scratch, files, labels)
    to_train = inputs.sample(files, arguments.train_clips)
    given = Inputs(
        scratch, inputs.sample(files, arguments.decode_clips), [f for f in files if f.suffix == ".mp3"]
    )
    if "features" in arguments.only and not given.mp3:
        raise UserError(f"there is no mp3 in {arguments.audio}; leave out `features` with --only")
    if others:
        inputs.write_sets(scratch, to_train, _sentences(labels, arguments.rows))
    if len(others) < len(arguments.only):
        inputs.dump(scratch, "speech", inputs.sample(files, MOST_CLIPS_IN_UPDATES))
    results: Result = {"machine": _in_process(_machine)}
    peaks = results["machine"]["peak_gflops"]
    training = "bf16" if "bf16" in peaks else "fp32"
    trained = CNN_GFLOP + inputs.TRAIN_EPOCHS * 3 * (BETWEEN_GFLOP + inputs.LAYER * LAYER_GFLOP)
    decoded = CNN_GFLOP + BETWEEN_GFLOP + 12 * LAYER_GFLOP
    arithmetic = {
        "train": (trained, peaks[training]),
        "decode": (decoded, peaks.get("int8", peaks[training])),
    }
    clips = {"train": to_train, "frozen": to_train, "decode": given.to_decode, "features": given.mp3}
    for work in arguments.only:
        if work in BY_FAIRSEQ:
            results[work] = compare_updates(work, given, peaks, arguments.update_seconds)
            continue
        result = results[work] = compare(work, given, inputs.transcripts(arguments.audio), "bf16" in peaks)
        if work in clips:
            result["audio_seconds"] = sum(probe(str(file)).duration for file in clips[work])
        if work in arithmetic:
            gflop, peak = arithmetic[work]
            result["share_of_peak"] = (
                gflop * result["audio_seconds"] / result["cases"]["ours"]["seconds"] / peak
            )
    return results


def show(results: Result) -> None:
    print(json.dumps(results["machine"]), "\n")
    print("| Work | Case | Seconds | Peak GB | WER | Audio seconds a second |\n|---|---|--:|--:|--:|--:|")
    done = [work for work in (*WORK, *ON_REQUEST) if work in results]
    for work in done:
        for name, case in results[work]["cases"].items():
            wer = "" if case.get("wer") is None else f"{case['wer']:.3f}"
            rate = f"{case['audio_seconds_per_second']:.2f}" if work in BY_FAIRSEQ else ""
            print(f"| {work} | {name} | {case['seconds']:.1f} | {case['peak_gb']:.1f} | {wer} | {rate} |")
    print()
    for work in done:
        print(
            f"{work}:",
            ", ".join(f"{key} {value:.2f}" for key, value in results[work].items() if key != "cases"),
        )


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("audio", type=Path, metavar="AUDIO_DIR", help="real speech, some of it mp3")
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--labels", type=Path, help="DeToxy-B (default: detoxy-b beside AUDIO_DIR, or a download)"
    )
    parser.add_argument("--only", nargs="+", choices=(*WORK, *ON_REQUEST), default=WORK)
    parser.add_argument(
        "--update-seconds",
        type=float,
        help="audio in an update of pretrain and ctc (default: 40; LARGE: 20; a GPU: the config's batch)",
    )
    parser.add_argument("--train-clips", type=int, default=24)
    parser.add_argument("--decode-clips", type=int, default=100)
    parser.add_argument("--rows", type=int, default=512, help="sentences in the epoch of BERT")
    parser.add_argument(
        "--memory", action="store_true", help="instead, compare peak memory at ten times the data"
    )
    arguments = parser.parse_args()
    with messages("speed.py"), tempfile.TemporaryDirectory() as scratch:
        results = measure(arguments, Path(scratch))
    if arguments.json or arguments.memory:
        print(json.dumps(results, indent=2))
    else:
        show(results)


if __name__ == "__main__":
    main()
