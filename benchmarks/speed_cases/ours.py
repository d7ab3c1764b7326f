"""The recipe's own code, called as its stages call it. Loading and saving the model are inside the clock."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from detoxy.config.profile import CONF, SHIPPED, load_profile
from detoxy.config.schema import EndToEnd
from detoxy.datadir.fbank import compute_fbank
from detoxy.detection.transcribe import Transcript, transcribe_files
from detoxy.files import Shard, gather_parts
from detoxy.models.ctc import Recogniser
from detoxy.models.design import design_of
from detoxy.models.device import choose_device
from detoxy.models.encoder import load_encoder
from detoxy.models.hub import locate
from detoxy.training.end_to_end import SpeechSets, train_end_to_end
from detoxy.training.means import write_means
from detoxy.workdir import Layout
from speed_cases import inputs
from speed_cases.inputs import BERT, WAV2VEC, Inputs, Timing

VOICED = load_profile(SHIPPED / "voiced.yaml")


def _for(config: Any, epochs: int, batch_size: int) -> Any:
    training = replace(config.training, max_epochs=epochs, patience=epochs, batch_size=batch_size)
    return replace(config, training=training)


def _end_to_end(given: Inputs, timing: Timing, system: str, epochs: int) -> None:
    config = cast(EndToEnd, _for(VOICED.e2e[system], epochs, inputs.CLIPS_IN_BATCH))
    out, model = Path(tempfile.mkdtemp(dir=given.work)), locate(WAV2VEC)
    sets = SpeechSets(Layout(given.work), VOICED.cache_gb, choose_device(), out / "means")
    _import_optimiser()
    with timing.clock():
        if design_of(config).reads_means:
            _encode(model, sets, out / "means")
        train_end_to_end(config, sets, model, out, seed=1)


def _encode(model: Path, sets: SpeechSets, out: Path) -> None:
    encoder = load_encoder(model, sets.device)
    for name in ("train", "dev"):
        write_means(encoder, sets.features(name, encoder)[1], sets.device, out / name / "parts", Shard())
        gather_parts(out / name / "parts", out / name / "means")


def _import_optimiser() -> None:
    """The first optimiser imports this. The baselines make theirs before the clock starts."""
    import torch._dynamo  # noqa: F401


def train(given: Inputs, timing: Timing, epochs: int = inputs.TRAIN_EPOCHS) -> None:
    _end_to_end(given, timing, "w2v_l9", epochs)


def frozen(given: Inputs, timing: Timing) -> None:
    _end_to_end(given, timing, "w2v_frozen", inputs.FROZEN_EPOCHS)


def text(given: Inputs, timing: Timing) -> None:
    import transformers.models.bert.modeling_bert  # noqa: F401

    from detoxy.training.cascade import train_text
    from detoxy.training.sentences import TextSet

    # Repeated sentences stay in, so that both sides train on the same rows.
    config = replace(_for(VOICED.text["db"], 1, inputs.TEXTS_IN_BATCH), distinct=False)
    out, model, sets = Path(tempfile.mkdtemp(dir=given.work)), locate(BERT), given.work / "data" / "text"
    _import_optimiser()
    with timing.clock():
        train_text(config, [TextSet(sets / "train", sets / "dev")], model, out, 1, choose_device())


def decode(given: Inputs, timing: Timing) -> None:
    """With the model loaded, as in the baselines. `command` is the whole process."""
    recogniser = Recogniser(locate(WAV2VEC), choose_device())
    with timing.clock():
        found = [each for _, each in transcribe_files(recogniser, given.to_decode)]
    timing.texts = [each.text if isinstance(each, Transcript) else "" for each in found]


def command(given: Inputs, timing: Timing) -> None:
    started = time.perf_counter()
    words = [sys.executable, "-m", "detoxy.cli.main", "transcribe", "--json", *map(str, given.to_decode)]
    timing.texts = [json.loads(line)["text"] for line in subprocess.check_output(words).splitlines()]
    timing.seconds = time.perf_counter() - started


def features(given: Inputs, timing: Timing) -> None:
    work = given.work
    with timing.clock():
        inputs.dump(work, "mp3", given.mp3)
        compute_fbank(CONF / "fbank.conf", work / "dump" / "mp3", work / "data" / "mp3", Shard())
