"""Time `detoxy score` against transformers' speech pipeline followed by the same text model.

SPEECH is a folder of clips. Both get some of them as files, and then a long recording that is joined from
them. Each time is that of a whole process, loading included. Run it on an idle machine.
"""

import json
import random
import tempfile
from pathlib import Path

from score_common import join, score, timed

from detoxy.audio.decode import measure
from detoxy.audio.search import find_audio
from detoxy.audio.source import Source
from detoxy.cli.script import script

STOCK = Path(__file__).with_name("score_stock.py")


def main(speech: Path, *, clips: int = 48, minutes: float = 6) -> None:
    found = find_audio([speech])
    # Once unmeasured, so that no case pays for a download or a cold disk.
    score(found[0])
    with tempfile.TemporaryDirectory() as folder:
        join(found, minutes, long := Path(folder, "long.flac"))
        for name, files in (
            ("clips", random.Random(0).sample(found, min(clips, len(found)))),
            ("long", [long]),
        ):
            sound = sum(measure(Source(str(file))) for file in files)
            runs = {"detoxy": score(*files), "transformers": timed(STOCK, *files)}
            timings = {
                system: {
                    "seconds": round(run.seconds, 1),
                    "cpu_seconds": round(run.cpu_seconds, 1),
                    "times_real_time": round(sound / run.seconds, 1),
                    "peak_gb": round(run.peak_gb, 2),
                }
                for system, run in runs.items()
            }
            speedup = round(runs["transformers"].seconds / runs["detoxy"].seconds, 2)
            print(
                json.dumps({"case": name, "sound_seconds": round(sound), "speedup": speedup} | timings),
                flush=True,
            )


if __name__ == "__main__":
    script(main)
