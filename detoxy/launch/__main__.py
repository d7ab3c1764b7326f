"""Started by path from utils/*.pl, with the launcher's name as the first argument."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Setting PYTHONPATH instead would leak into the tasks.
    sys.path.append(str(Path(__file__).resolve().parents[2]))
    from detoxy.launch.main import main

    sys.exit(main(sys.argv[1], sys.argv[2:]))
