"""Print the words spoken in audio or video files."""

import argparse
import json
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files, or folders to search")
    parser.add_argument(
        "--model",
        default="facebook/wav2vec2-base-960h",
        help="a CTC or Whisper model: a hub name, or a folder like exp/asr_cv/model (default: %(default)s)",
    )
    parser.add_argument("--precision", default="auto", choices=["auto", "fp32", "bf16"])


def run(arguments: argparse.Namespace) -> int:
    from detoxy.audio.search import find_audio
    from detoxy.errors import UserError

    if not (files := find_audio(arguments.paths)):
        raise UserError(f"no audio or video file in {', '.join(map(str, arguments.paths))}")

    from detoxy.models.asr import load_recogniser
    from detoxy.models.device import choose_device
    from detoxy.models.hub import locate
    from detoxy.progress import progress
    from detoxy.scoring.transcribe import transcribe_files

    recogniser = load_recogniser(locate(arguments.model), choose_device(arguments.precision))
    failed = False
    bar = progress(transcribe_files(recogniser, files), "transcribing", len(files), in_logs=False)
    for file, result in bar:
        is_error = isinstance(result, UserError)
        failed |= is_error
        if arguments.json:
            bar.write(json.dumps({"file": str(file), "error" if is_error else "text": str(result)}))
        elif is_error:
            bar.write(f"detoxy transcribe: {result}", file=sys.stderr)
        else:
            bar.write(f"{file}\t{result}")
    return int(failed)
