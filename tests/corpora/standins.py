"""Small corpora in the layouts of the real ones, with label tables that point into them.

Every clip sounds different, so a test can tell whether the right file, channel and span came out.
"""

import csv
import json
from itertools import count
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

RATE = 16000
SECONDS = 3
HEADER = ("Dataset", "FileName", "text", "label2a", "Starting", "Ending")
# The six labelled rows of each corpus. Odd ones are toxic.
TABLE_OF_ROW = ("train", "train", "valid", "valid", "test", "test")
VIDEOS = ("-a_b-cdefg_", "_hij_klmnop", "qrstuvwxyz0")
_SUBJECTS = ("he", "she", "that", "this man", "my friend", "the dog", "your boss")
_KIND, _RUDE = ("kind", "here", "very calm", "quite well", "a joy"), ("stupid", "a fool", "an idiot")


def build_corpora(folder, shared_data=None):
    """Build them all. Returns the variables of db.sh and the folder for --labels."""
    built = StandIns(Path(folder), shared_data)
    return built.variables, built.labels


def write_table(path, rows, header=HEADER):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows([header, *rows])


def write_text(path, lines, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding=encoding)


def write_audio(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = soxr.resample(samples, RATE, rate)
    if path.suffix.lower() == ".sph":
        soundfile.write(path, samples, rate, "ULAW", format="NIST")
    elif path.suffix == ".mp4":
        # As in MELD, speech is in the centre channel of 5.1 alone.
        planes = np.zeros((6, len(samples)), np.float32)
        planes[2] = samples
        with av.open(str(path), "w") as container:
            stream = container.add_stream("aac", rate, {"aac_coder": "fast"}, layout="5.1")
            frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout="5.1")
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    else:
        soundfile.write(path, samples, rate)


def _recorded(shared_data):
    for path in sorted((shared_data / "speech").rglob("*.[fw][la][av]*")):
        samples, rate = soundfile.read(path, dtype="float32")
        samples = soxr.resample(samples, rate, RATE)
        for start in range(0, len(samples) - SECONDS * RATE, RATE):
            yield samples[start : start + SECONDS * RATE]


def _hummed():
    for seed in count():
        notes = np.random.default_rng(seed).uniform(100, 400, 10 * SECONDS)
        phase = 2 * np.pi * np.cumsum(np.repeat(notes, RATE // 10)) / RATE
        yield sum(0.2 / overtone * np.sin(overtone * phase) for overtone in (1, 2, 3, 5)).astype(np.float32)


def sentence(number):
    words = _RUDE if number % 2 else _KIND
    return f"{_SUBJECTS[number % len(_SUBJECTS)]} is {words[number % len(words)]}"


class StandIns:
    """`sounds` holds what each clip should sound like, by the name that its id ends with."""

    def __init__(self, folder, shared_data=None):
        self.folder, self.labels = folder, folder / "labels"
        self.variables, self.sounds = {}, {}
        self._supply = _recorded(shared_data) if shared_data else _hummed()
        self._tables = {"train": [], "valid": [], "test": []}
        self._numbers = count()
        self._common_voice()
        self._switchboard()
        self._fisher()
        self._librivox()
        self._videos()
        self._meld()
        self._whole_files()
        self._civil_comments()
        # As in the release, the rows of Test-T are in other tables too.
        self._tables["trigger_test"] = [row for row in self._tables["test"] if not row[3]][:4]
        for name, rows in self._tables.items():
            write_table(self.labels / f"{name}.csv", rows)

    def _root(self, variable, below=""):
        self.variables[variable] = str(self.folder / variable.lower())
        return self.folder / variable.lower() / below

    def _sound(self, name, rate=RATE):
        samples = next(self._supply)
        self.sounds[name] = soxr.resample(
            soxr.resample(samples, RATE, min(rate, RATE)), min(rate, RATE), RATE
        )
        return samples

    def _rows(self, dataset, names, times=None):
        for at, (table, name) in enumerate(zip(TABLE_OF_ROW, names, strict=True)):
            text = sentence(next(self._numbers)).capitalize() + "."
            self._tables[table].append((dataset, name, text, at % 2, *(times[at] if times else ("", ""))))

    def _recording(self, starts, seconds, rate=RATE):
        """One channel, silent but for a clip at each of `starts`, which are by name."""
        samples = np.zeros(seconds * RATE, np.float32)
        for name, start in starts.items():
            samples[round(start * RATE) :][: SECONDS * RATE] = self._sound(name, rate)
        return samples

    def _common_voice(self):
        """Clips 0 to 5 are labelled. 0 to 17 are in train.tsv, 18 to 29 in dev, and 30 to 32 in test."""
        home = self._root("COMMONVOICE", "cv-corpus-6.1-2020-12-11/en")
        lines = []
        for number in range(35):
            name = f"common_voice_en_{number}"
            write_audio(home / "clips" / f"{name}.mp3", self._sound(name), 32000)
            lines.append(f"{number % 7:x<128}\t{name}.mp3\t{sentence(number)}\t2\t0\t\t\t\ten\t")
        header = "client_id\tpath\tsentence\tup_votes\tdown_votes\tage\tgender\taccent\tlocale\tsegment"
        parts = {"train": lines[:18], "dev": lines[18:30], "test": lines[30:33], "validated": lines[:33]}
        for part, members in {**parts, "other": lines[33:34], "invalidated": lines[34:]}.items():
            write_text(home / f"{part}.tsv", [header, *members])
        self._rows("Common Voice", [f"common_voice_en_{number}" for number in range(6)])

    def _call(self, path, call):
        """Five turns a side. Each of B's starts 2 s after one of A's, and so overlaps it and no other."""
        turns = {
            side: {
                f"{call}-{side}_{100 * at:06d}-{100 * (at + SECONDS):06d}": at for at in range(first, 30, 6)
            }
            for side, first in (("A", 1), ("B", 3))
        }
        write_audio(path, np.stack([self._recording(turns[side], 31, 8000) for side in "AB"], axis=1), 8000)
        return turns

    def _switchboard(self):
        audio, texts = self._root("SWBD"), self._root("SWBD_TRANSCRIPTS", "swb_ms98_transcriptions")
        for call, file in ((2001, "swb1_d1/data/sw02001.sph"), (4026, "SWB1_D4/SW04026.SPH")):
            turns = self._call(audio / file, f"sw0{call}")
            for side, starts in turns.items():
                lines = [f"sw{call}{side}-ms98-a-0000 0.000000 0.977625 [silence]"]
                for at in starts.values():
                    lines.append(
                        f"sw{call}{side}-ms98-a-{at:04d} {at - 0.004:.6f} {at + 3.004:.6f} {sentence(at)}"
                    )
                stem = texts / str(call)[:2] / str(call) / f"sw{call}{side}-ms98-a"
                write_text(Path(f"{stem}-trans.text"), lines)
                write_text(Path(f"{stem}-word.text"), [f"sw{call}{side}-ms98-a-0001 0.5 0.9 he"])
        write_text(audio / "docs" / "conv.tab", ["2001, 303, 1020, 1044, 1", "4026, 311, 1168, 1020, 1"])
        first, second = (list(starts) for starts in turns.values())
        self._rows("Switchboard", [first[0], second[1], first[2], second[2], second[3], second[4]])

    def _fisher(self):
        home = self._root("FISHER")
        for part, call in ((1, "fe_03_00001"), (2, "fe_03_05851")):
            turns = self._call(home / f"fe_03_p{part}_sph1" / "audio" / call[6:9] / f"{call}.sph", call)
            lines = [
                f"{at}.00 {at + 3}.00 {side}: {sentence(at)}\n"
                for side in "AB"
                for at in turns[side].values()
            ]
            texts = home / f"fe_03_p{part}_tran"
            write_text(texts / "data" / "trans" / call[6:9] / f"{call}.txt", [f"# {call}.sph", "", *lines])
            write_text(texts / "data" / "bbn_orig" / call[6:9] / f"{call}.txt", ["0.10 0.90 A: by machine"])
            fields = f"{call[6:]},20021210_1,ENG01,2.5,2.5,{part}602,m.a,1,2,3,{part}790,f.a"
            write_text(texts / "doc" / f"fe_03_p{part}_calldata.tbl", [fields])

    def _librivox(self):
        parts = ("train-clean-100", "train-clean-360", "train-other-500", "dev-other")
        # The speakers 19 and 196 sort one way alone and, with a careless separator, another way in ids.
        for part, speaker, clips in zip(parts, (19, 196, 20, 116), (5, 5, 5, 12), strict=True):
            home = self._root("LIBRISPEECH", f"LibriSpeech/{part}/{speaker}/7")
            names = [f"{speaker}-7-{number:04d}" for number in range(clips)]
            for name in names:
                write_audio(home / f"{name}.flac", self._sound(name))
            lines = [f"{name} {sentence(number).upper()}" for number, name in enumerate(names)]
            write_text(home / f"{speaker}-7.trans.txt", lines)
        for speaker, part in enumerate(("small", "medium", "large", "duplicate"), 100):
            home = self._root("LIBRILIGHT", f"{part}/{speaker}/a_book")
            starts = {f"{speaker}-a_book-chapter_64kb_{number:04d}": 1 + 6 * number for number in range(4)}
            write_audio(home / "chapter_64kb.flac", self._recording(starts, 23))
            voiced = [span for at in starts.values() for span in ([at, at + 1], [at + 1.5, at + SECONDS])]
            description = {"speaker": str(speaker), "snr": float("nan"), "voice_activity": voiced}
            write_text(home / "chapter_64kb.json", [json.dumps(description)])

    def _videos(self):
        """The corpora from YouTube. Two rows are cut from each video."""
        names, times = [], []
        for video in (*VIDEOS[:2], "238060"):
            starts = {f"{video}_0": 0.0, f"{video}_11": 4.25}
            home = self._root("CMU_MOSEI", "Raw/Audio/Full/WAV_16000")
            write_audio(home / f"{video}.wav", self._recording(starts, 8))
            names += starts
            times += [("0", "3"), ("4.25", "7.25")]
        self._rows("CMU-MOSEI", names, times)
        names, times = [], []
        for number, video in enumerate(VIDEOS):
            starts = {f"{video}_trimmed-out{number + 1}": 2.2, f"{video}_trimmed-out{number + 41}": 7.2}
            home = self._root("SOCIAL_IQ", "raw/acoustic/wav")
            write_audio(home / f"{video}_trimmed-out.wav", self._recording(starts, 11), 44100)
            names += starts
            times += [("0:00:02", "0:00:05"), ("0:00:07", "0:00:10")]
        self._rows("Social-IQ", names, times)

    def _meld(self):
        home = self._root("MELD", "MELD.Raw")
        folders = {
            "train": "train_splits",
            "dev": "dev_splits_complete",
            "test": "output_repeated_splits_test",
        }
        speakers = {"train": "Ross", "dev": "Dr. Green/Mona’s Date", "test": "Phoebe"}
        for split, folder in folders.items():
            lines = ["Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID"]
            for number in range(2):
                sound = self._sound(f"{split}_dia1_utt{number}")
                write_audio(home / folder / f"dia1_utt{number}.mp4", sound, 22050)
                lines.append(f'{number},"Oh, it’s you",{speakers[split]},joy,positive,1,{number}')
            write_text(home / f"{split}_sent_emo.csv", lines, "cp1252")
        (home / folders["test"] / "._dia1_utt0.mp4").write_bytes(b"macOS")
        self._rows("MELD", [f"{split}_dia1_utt{number}" for split in folders for number in range(2)])

    def _whole_files(self):
        corpora = {
            ("CMU-MOSI", "CMU_MOSI", RATE): [
                f"Raw/Audio/WAV_16000/Segmented/{video}_{number}.wav"
                for video in VIDEOS
                for number in (1, 12)
            ],
            ("IEMOCAP", "IEMOCAP", RATE): [
                f"IEMOCAP_full_release/Session{dialogue[4]}/sentences/wav/{dialogue}/{dialogue}_{turn}.wav"
                for dialogue in ("Ses03M_impro03", "Ses01F_script02_1", "Ses05M_impro05a")
                for turn in ("F019", "M002")
            ],
            ("LJ Speech", "LJSPEECH", 22050): [f"LJSpeech-1.1/wavs/LJ001-{at:04d}.wav" for at in range(16)],
            ("VCTK", "VCTK", 48000): [
                f"wav48_silence_trimmed/{speaker}/{speaker}_00{number}_{microphone}.flac"
                for microphone in ("mic1", "mic2")
                for speaker in ("p225", "p226", "s5")
                for number in (1, 2)
            ],
            ("MSP-Improv", "MSP_IMPROV", 44100): [
                f"session{session}/S01A/R/MSP-IMPROV-S01A-{sex}0{session}-R-{sex}F01.wav"
                for session in (1, 2, 3)
                for sex in "FM"
            ],
            ("MSP-Podcast", "MSP_PODCAST", RATE): [f"Audios/MSP-PODCAST_0001_000{at}.wav" for at in range(6)],
        }
        for (dataset, variable, rate), files in corpora.items():
            for file in files:
                write_audio(self._root(variable, file), self._sound(Path(file).stem), rate)
            self._rows(dataset, [Path(file).stem for file in files[:6]])
        lines = [f'LJ001-{at:04d}|"No. {at}|"{sentence(at)}' for at in range(16)]
        write_text(self._root("LJSPEECH", "LJSpeech-1.1/metadata.csv"), lines)
        speakers = [(f"MSP-PODCAST_0001_000{at}.wav", "N", 127 if at else "Unknown") for at in range(6)]
        table = self._root("MSP_PODCAST", "Labels/labels_consensus.csv")
        write_table(table, speakers, ("FileName", "EmoClass", "SpkrID"))

    def _civil_comments(self):
        rows = [(at, 0.5 if at % 2 else 0.4, f"Well,\n{sentence(at)} ({at})") for at in range(40)]
        write_table(self._root("CIVIL_COMMENTS", "train.csv"), rows, ("id", "target", "comment_text"))
