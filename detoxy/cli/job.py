"""What utils/job.sh calls when the command of a log is given by hand. This is not a command for users."""

import sys
from pathlib import Path

from detoxy.cli.script import messages
from detoxy.recipe.by_hand import repeat
from detoxy.workdir import Layout

if __name__ == "__main__":
    workdir, step, *command = sys.argv[1:]
    with messages(step):
        sys.exit(repeat(Layout(Path(workdir)), step, command))
