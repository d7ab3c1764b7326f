"""Audio that is in train and, under any name, in a set that is to be held out."""

from collections.abc import Iterable

from detoxy.datadir.archive import stream_index
from detoxy.workdir import Layout

_MOST_LISTED = 20


def leak(layout: Layout, held_out: Iterable[str]) -> str | None:
    """What to tell the user, if the archives' checksums show that a set shares clips with train."""
    trained_on = {clip.checksum: clip.id for clip in stream_index(layout.dump("train"))}
    pairs = [
        f"    {clip.id} in {name} is {trained_on[clip.checksum]} in train"
        for name in held_out
        for clip in stream_index(layout.dump(name))
        if clip.checksum in trained_on
    ]
    if not pairs:
        return None
    lines = [
        f"{len(pairs)} held-out clips have the same audio as a clip of train; "
        "remove one of each pair from your data, or the scores mean nothing:",
        *pairs[:_MOST_LISTED],
    ]
    if len(pairs) > _MOST_LISTED:
        lines.append(f"    and the others that share a last column in {layout.dump('*') / 'index'}")
    return "\n".join(lines)
