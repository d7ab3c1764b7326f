"""The baselines: transformers as its documentation uses it. Training is timed for one epoch and scaled."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import soundfile
import soxr
import torch
import transformers
from torch.nn import functional

from detoxy.datadir.archive import read_index
from detoxy.datadir.directory import read_labels, read_table
from detoxy.models.hub import locate
from detoxy.text.normalise import normalise
from speed_cases import inputs
from speed_cases.inputs import BERT, WAV2VEC, Inputs, Timing

WHERE = "cuda" if torch.cuda.is_available() else "cpu"
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def _autocast(bf16: bool) -> torch.autocast:
    return torch.autocast(WHERE, torch.bfloat16, enabled=bf16)


def _batches(rows: Sequence[Any], size: int) -> Iterator[list[Any]]:
    shuffled = random.Random(0).sample(rows, len(rows))
    return (shuffled[start : start + size] for start in range(0, len(rows), size))


def _speech_epoch(given: Inputs, timing: Timing, epochs: int, at_once: int, frozen: bool, bf16: bool) -> None:
    # Ours has none of these. The dropouts would slow the baseline, and layerdrop change which layer is ninth.
    unused: dict[str, Any] = dict.fromkeys(
        ("layerdrop", "attention_dropout", "activation_dropout", "feat_proj_dropout"), 0.0
    )
    model: Any = transformers.Wav2Vec2Model.from_pretrained(
        locate(WAV2VEC), apply_spec_augment=False, **unused
    )
    model.freeze_feature_encoder()
    model.to(WHERE).train(not frozen)
    if frozen:
        model.requires_grad_(False)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(locate(WAV2VEC))
    head = torch.nn.Linear(model.config.hidden_size, 2).to(WHERE)
    trained = [each for each in (*model.parameters(), *head.parameters()) if each.requires_grad]
    optimiser = torch.optim.AdamW(trained, 1e-5, fused=True)
    labels = read_labels(given.work / "data" / "train")
    clips = [(clip.read(), labels[clip.id]) for clip in read_index(given.work / "dump" / "train")]

    def update(batch: list[Any]) -> None:
        for group in _batches(batch, at_once):
            waves = extractor(
                [wave for wave, _ in group], sampling_rate=16000, padding=True, return_tensors="pt"
            )
            with _autocast(bf16):
                states = model(waves.input_values.to(WHERE), output_hidden_states=True).hidden_states
                logits = head(states[-1 if frozen else inputs.LAYER].mean(1))
            targets = torch.tensor([label for _, label in group], device=WHERE)
            torch.autograd.backward(functional.cross_entropy(logits, targets, reduction="sum") / len(batch))
        optimiser.step()
        optimiser.zero_grad()

    # What happens only once, such as allocating the optimiser's state, must not be scaled.
    update(clips[:1])
    with timing.clock(epochs):
        for batch in _batches(clips, inputs.CLIPS_IN_BATCH):
            update(batch)


def train(given: Inputs, timing: Timing, at_once: int, bf16: bool = False) -> None:
    _speech_epoch(given, timing, inputs.TRAIN_EPOCHS, at_once, False, bf16)


def frozen(given: Inputs, timing: Timing, bf16: bool = False) -> None:
    _speech_epoch(given, timing, inputs.FROZEN_EPOCHS, 1, True, bf16)


def text(given: Inputs, timing: Timing, bf16: bool = False) -> None:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        locate(BERT), attention_probs_dropout_prob=0.0
    )
    model.to(WHERE).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(locate(BERT))
    optimiser = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    folder = given.work / "data" / "text" / "train"
    labels = read_labels(folder)
    rows = [(normalise(words), labels[key]) for key, words in read_table(folder / "text").items()]
    with timing.clock():
        for batch in _batches(rows, inputs.TEXTS_IN_BATCH):
            tokens = tokenizer(
                [words for words, _ in batch], padding=True, truncation=True, return_tensors="pt"
            )
            with _autocast(bf16):
                loss = model(
                    **tokens.to(WHERE), labels=torch.tensor([label for _, label in batch], device=WHERE)
                ).loss
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()


def waves(given: Inputs) -> Iterator[Any]:
    for file in given.to_decode:
        samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
        yield soxr.resample(samples.mean(1), rate, 16000)


def decode(given: Inputs, timing: Timing, bf16: bool = False) -> None:
    model: Any = transformers.Wav2Vec2ForCTC.from_pretrained(locate(WAV2VEC))
    model.to(WHERE).eval()
    processor = transformers.AutoProcessor.from_pretrained(locate(WAV2VEC))
    timing.texts = []
    with timing.clock(), torch.no_grad(), _autocast(bf16):
        for wave in waves(given):
            logits = model(
                processor(wave, sampling_rate=16000, return_tensors="pt").input_values.to(WHERE)
            ).logits
            timing.texts.append(processor.decode(logits[0].argmax(1)))
