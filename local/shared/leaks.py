"""Audio that is in train and, under any name, in a set that is to be held out."""

from detoxy.config.schema import Labels
from detoxy.corpora.release import is_release
from detoxy.datadir.archive import stream_index
from detoxy.datadir.split import is_held_out
from detoxy.recipe.run import Progress
from local.shared.labelled import labelled_sets

_MOST_LISTED = 20


def _has_own_recordings(labels: Labels) -> bool:
    """The release must run as it was published, and a synthetic clip only repeats its sentence."""
    if labels.data:
        return True
    return labels.audio == "corpora" and labels.tables is not None and not is_release(labels.tables)


def leak(progress: Progress) -> str | None:
    """What to tell the user, if the run's archives, as far as they are made, share clips with train."""
    context, layout = progress.context, progress.context.layout
    in_reach = (step.name for step in progress.chosen if step.stage <= progress.request.stop_stage)
    made = {name for name in in_reach if name not in progress.reasons}
    held_out = [name for name in labelled_sets(context) if is_held_out(name) and f"dump_{name}" in made]
    if not held_out or "dump_train" in progress.reasons or not _has_own_recordings(context.profile.labels):
        return None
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
