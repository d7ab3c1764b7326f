"""Speech and a Whisper that need no download."""

import string

import numpy as np
import tokenizers
import torch
import transformers

from detoxy.datadir.tables import write_table
from tests.audio.sounds import save
from tests.wav2vec.sets import make_set

# The first three formants of some vowels, in hertz.
_VOWELS = np.array([(730, 1090, 2440), (270, 2290, 3010), (530, 1840, 2480), (570, 840, 2410)])
_SYLLABLE, _BANDWIDTH = 0.2, 90


def babble(seconds, seed=0):
    """Vowels that glide into one another, which a VAD takes for a voice."""
    random, times = np.random.default_rng(seed), np.arange(round(seconds * 16000)) / 16000
    syllables = np.arange(0, seconds + _SYLLABLE, _SYLLABLE)
    pitch = np.interp(times, syllables, random.uniform(105, 145, len(syllables)))
    formants = np.array(
        [np.interp(times, syllables, each) for each in random.choice(_VOWELS, len(syllables)).T]
    )
    wave = np.zeros_like(times)
    for harmonic in range(1, 30):
        ratio = harmonic * pitch / formants
        gain = 1 / abs(1 - ratio**2 + 1j * ratio * _BANDWIDTH / formants).prod(0)
        wave += gain * np.sin(2 * np.pi * harmonic * pitch.cumsum() / 16000) / harmonic
    wave *= 0.1 + np.cos(np.pi * times / _SYLLABLE) ** 2
    return (0.5 * wave / abs(wave).max()).astype("float32")


def make_work_folder(root):
    """The labelled sets `train` and `dev` as stage 2 leaves them. No two clips are of one length."""
    texts = ["my friend", "you are an idiot", "you are my friend", "an idiot"]
    for name, numbers in {"train": range(8), "dev": range(8, 12)}.items():
        clips = {
            f"c{n:02d}": (save(root / f"{n}.wav", babble(1.2 + n / 20, n)), texts[n % 4]) for n in numbers
        }
        make_set(root, name, clips)
        write_table(root / "data" / name / "utt2label", [(f"c{n:02d}", n % 2) for n in numbers])
    return root


def whisper(folder, layers=1):
    """An English Whisper with random weights, whose words follow the sound and which is sure of them."""
    torch.manual_seed(0)
    words = [first + second for first in string.ascii_lowercase for second in "aeiou"]
    special = ["endoftext", "startoftranscript", "nospeech", "notimestamps"]
    units = [*words, *(f"<|{name}|>" for name in special)]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({unit: at for at, unit in enumerate(units)}))
    tokenizer.add_special_tokens(units[len(words) :])
    sizes = {"layers": layers, "attention_heads": 2, "ffn_dim": 48}
    config = transformers.WhisperConfig(
        vocab_size=len(units),
        d_model=32,
        init_std=0.3,
        begin_suppress_tokens=[len(words)],
        decoder_start_token_id=len(words) + 1,
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), len(words)),
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
    )
    model = transformers.WhisperForConditionalGeneration(config)
    with torch.no_grad():
        model.model.decoder.layer_norm.weight *= 30
    model.save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
