"""`detoxy score` on long recordings: memory, false alarms, and one insult in half an hour.

SPEECH is a folder of harmless clips, which are joined. docs/scoring.md has the figures.
"""

import json
import tempfile
from pathlib import Path

from score_common import join, score, spoken

from detoxy.audio.search import find_audio
from detoxy.cli.script import script

INSULT = "You are a stupid, worthless excuse for a man."


def main(speech: Path) -> None:
    clips, (insult,) = find_audio([speech]), spoken([INSULT])
    for minutes, placed in ((6, None), (30, insult), (60, None)):
        with tempfile.TemporaryDirectory() as folder:
            start, end = join(clips, minutes, path := Path(folder, "long.flac"), placed)
            run = score(path)
        (line,) = run.lines
        ranked = sorted(line["segments"], key=lambda each: -each["score"])
        others = [each for each in ranked if each["end"] <= start or each["start"] >= end]
        found = {
            "minutes": minutes,
            "peak_gb": round(run.peak_gb, 2),
            "cpu_seconds": round(run.cpu_seconds),
            "score": line["score"],
            "verdict": line["verdict"],
            "unchecked": len(line["unchecked"]),
            "segments": len(ranked),
            "longest": round(max(each["end"] - each["start"] for each in ranked), 1),
            "false_alarms_an_hour": round(sum(each["toxic"] for each in others) * 3600 / line["duration"], 1),
            "highest": ranked[:3],
        }
        if placed is not None:
            found["insult_is_top"] = ranked[0] is not others[0]
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    script(main)
