"""What a reader must know about the models that a table shows."""

from collections.abc import Iterator, Sequence

from detoxy.config.schema import TextModel
from detoxy.models import default
from detoxy.recipe.context import Context
from detoxy.report.contents import SystemRow
from local.shared.choosing import all_systems
from local.shared.labelled import is_synthetic
from local.shared.systems import is_taught


def model_notes(context: Context, rows: Sequence[SystemRow]) -> Iterator[str]:
    profile, shown = context.profile, {row.system for row in rows}
    systems = [each for each in all_systems(context) if each.row.system in shown and not each.row.repeats]
    # A gold row has the export's recogniser among its origins, and its scores owe nothing to that.
    origins = [name for each in systems if each.row.kind != "gold" for name in each.origins]
    is_release = profile.labels.from_tables
    if is_release and not is_synthetic(context) and any("parakeet" in name.lower() for name in origins):
        yield (
            "Parakeet was trained on Common Voice, Switchboard and VCTK among others, so it may have heard "
            "DeToxy-B's real clips. That would flatter the systems that use it."
        )
    has_pupil = any(map(is_taught, systems))
    if has_pupil:
        yield "A taught system also learnt from a text teacher's labels, on no sentence of dev or test."
    if has_pupil and profile.teacher.model != default.NAME:
        yield "If the teacher itself was trained on test sentences, they are wrongly counted as unseen."
    readers = [each.config.model for each in systems if isinstance(each.config, TextModel)]
    has_other_train = profile.labels.split == "disjoint" or context.most_rows(["train"])
    if default.NAME in (*readers, *[profile.teacher.model] * has_pupil) and is_release and has_other_train:
        yield (
            "The default text model was trained on all of DeToxy-B's training set. It may know sentences "
            "that count as unseen here, which would flatter the systems that use it or were taught by it."
        )
