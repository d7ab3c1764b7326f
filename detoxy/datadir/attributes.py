"""What is known of utterances and speakers, such as `utt2accent` and `spk2gender`, for metrics by group."""

from pathlib import Path

from detoxy.datadir.tables import read_optional, read_table

# Kaldi's tables and the recipe's that say nothing of who speaks or how.
_NOT_ATTRIBUTES = {"spk", "utt", "dur", "num_frames", "num_samples", "uniq", "warp", "label", "categories"}


def read_attributes(folder: Path) -> dict[str, dict[str, str]]:
    """For each attribute, the value of each utterance that has one. Its own comes before its speaker's."""
    speakers = read_optional(folder / "utt2spk", str)
    attributes: dict[str, dict[str, str]] = {}
    for path in [*sorted(folder.glob("spk2*")), *sorted(folder.glob("utt2*"))]:
        if (name := path.name[4:]) in _NOT_ATTRIBUTES or not name.isidentifier():
            continue
        values = read_table(path)
        if path.name.startswith("spk2"):
            values = {key: values[speaker] for key, speaker in speakers.items() if speaker in values}
        attributes.setdefault(name, {}).update({key: value for key, value in values.items() if value})
    return attributes
