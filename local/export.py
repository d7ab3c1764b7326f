"""Stage 8: export the one system that SETTINGS lists into OUT, from --speech, or from --asr and --text."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.profile import CONF
from detoxy.config.typed import load
from detoxy.detection.exported import Export
from detoxy.export.card import write_card
from detoxy.export.writing import Scored, add_onnx, copy_model, fit_decision, write_end_to_end
from detoxy.files import atomic, move_aside, write_lines
from detoxy.models.checkpoint import share_weights
from detoxy.report.contents import Contents
from detoxy.report.summary import summarise
from detoxy.report.tables import markdown


def main(
    settings: Path,
    workdir: Path,
    out: Path,
    *,
    speech: Path | None = None,
    asr: Path | None = None,
    text: Path | None = None,
    origins: list[str] = [],  # noqa: B006
    onnx: bool = False,
) -> None:
    contents = load(Contents, settings)
    name, results, int8_cost = contents.rows[0].name, summarise(contents, workdir), None
    sets = {each: Scored.read(workdir, name, each) for each in contents.sets}
    with atomic(out) as folder:
        folder.mkdir()
        decision = fit_decision(sets["dev"])
        export = Export(
            folder,
            name,
            "end_to_end" if speech else "cascade",
            *decision,
            results["notes"],
            contents.language,
        )
        export.write()
        if asr and text:
            copy_model(asr, export.asr)
            copy_model(text, export.text)
        elif speech and (encoder := write_end_to_end(speech, export, CONF / "fbank.conf")) and onnx:
            int8_cost = add_onnx(export, encoder, workdir / "dump" / "dev", sets["dev"])
        share_weights(folder)
        write_card(export, workdir, sets, origins, markdown(results | {"notes": []}), int8_cost)
        # The recipe has moved a stale export already, but not one that is damaged or is written by hand.
        if out.exists():
            move_aside(out)
    write_lines(
        workdir / "exp" / f"{out.name}.txt", [f"{name} is in {out}: use it with detoxy score --model"]
    )


if __name__ == "__main__":
    script(main)
