"""The baseline of score_speed.py: the default detector's two models, in transformers' own pipelines."""

import json
from pathlib import Path
from typing import Any

import transformers

from detoxy.audio import SAMPLE_RATE
from detoxy.audio.decode import read
from detoxy.audio.source import Source
from detoxy.cli.script import script
from detoxy.detection.systems import ASR, TEXT
from detoxy.models.hub import locate


def main(files: list[Path]) -> None:
    recognise = transformers.pipeline("automatic-speech-recognition", str(locate(ASR)))
    classify = transformers.pipeline("text-classification", str(locate(TEXT)))
    for file in files:
        # Decoded here, since the pipeline would need FFmpeg's program. It needs times to pass 30 s.
        samples = read(Source(str(file)))
        # Greedy, as ours is: the pipeline's own default is a slower search with five beams.
        hypothesis: Any = recognise(
            samples, return_timestamps=len(samples) > 30 * SAMPLE_RATE, generate_kwargs={"num_beams": 1}
        )
        texts = [chunk["text"] for chunk in hypothesis.get("chunks") or [hypothesis]]
        print(json.dumps({"file": str(file), "segments": classify(texts, truncation=True)}))


if __name__ == "__main__":
    script(main)
