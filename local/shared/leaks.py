"""Audio that is trained on and is also, under any name, in a set that is to be held out."""

from collections.abc import Iterator

from detoxy.config.schema import Labels
from detoxy.corpora.release import is_release
from detoxy.datadir.archive import stream_index
from detoxy.datadir.split import is_held_out
from detoxy.recipe.run import Progress
from detoxy.workdir import TAUGHT, Layout
from local.shared.labelled import labelled_sets

_MOST_LISTED = 20


def _has_own_recordings(labels: Labels) -> bool:
    """The release must run as it was published, and a synthetic clip only repeats its sentence."""
    if labels.data:
        return True
    return labels.audio == "corpora" and labels.tables is not None and not is_release(labels.tables)


def leaks(progress: Progress) -> Iterator[str]:
    """What to tell the user, if held-out archives, as far as they are made, share clips with others."""
    context = progress.context
    in_reach = (step.name for step in progress.chosen if step.stage <= progress.request.stop_stage)
    made = {name for name in in_reach if name not in progress.reasons}
    held_out = [name for name in labelled_sets(context) if is_held_out(name) and f"dump_{name}" in made]
    if held_out and "dump_train" not in progress.reasons and _has_own_recordings(context.profile.labels):
        yield from _shared_clips(context.layout, "train", held_out)
    if held_out and f"dump_{TAUGHT}" in made:
        yield from _shared_clips(context.layout, TAUGHT, held_out)


def _shared_clips(layout: Layout, trained: str, held_out: list[str]) -> Iterator[str]:
    trained_on = {clip.checksum: clip.id for clip in stream_index(layout.dump(trained))}
    pairs = [
        f"    {clip.id} in {name} is {trained_on[clip.checksum]} in {trained}"
        for name in held_out
        for clip in stream_index(layout.dump(name))
        if clip.checksum in trained_on
    ]
    if not pairs:
        return
    lines = [
        f"{len(pairs)} held-out clips have the same audio as a clip of {trained}; "
        "remove one of each pair from your data, or the scores mean nothing:",
        *pairs[:_MOST_LISTED],
    ]
    if len(pairs) > _MOST_LISTED:
        lines.append(f"    and the others that share a last column in {layout.dump('*') / 'index'}")
    yield "\n".join(lines)
