"""What a reader must know about the models that a table shows."""

from collections.abc import Iterator, Sequence

from detoxy.models import default
from detoxy.recipe.context import Context
from detoxy.report.contents import SystemRow
from local.shared.choosing import all_systems
from local.shared.labelled import is_synthetic


def model_notes(context: Context, rows: Sequence[SystemRow]) -> Iterator[str]:
    profile, shown = context.profile, {row.system for row in rows}
    systems = [each for each in all_systems(context) if each.row.system in shown and not each.row.repeats]
    # A gold row has the export's recogniser among its origins, and its scores owe nothing to that.
    origins = [name for each in systems if each.row.kind != "gold" for name in each.origins]
    is_real = profile.labels.from_tables and not is_synthetic(context)
    if is_real and any("parakeet" in name.lower() for name in origins):
        yield (
            "Parakeet was trained on Common Voice, Switchboard and VCTK among others, so it may have heard "
            "DeToxy-B's real clips. That would flatter the systems that use it."
        )
    if any(getattr(each.config, "taught", 0) for each in systems):
        said = "A taught system also learnt from a text teacher's labels, on no sentence of dev or test. "
        yield said + (
            "The teacher was trained on DeToxy-B's training set, less the sentences of its test sets."
            if profile.teacher.model == default.NAME
            else "If the teacher itself was trained on test sentences, they are wrongly counted as unseen."
        )
