"""Kills, crashes and cuts off blobtend and its servers under load, and checks that nothing is lost."""

import argparse
import os
import random
import shutil
import signal
import sys
import threading
from pathlib import Path

from lab import Broken, Lab
from story import Story

PROBLEMS_SHOWN = 30


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/faults", description=__doc__)
    parser.add_argument("binary", type=Path, help="such as target/release/blobtend")
    parser.add_argument("--kills", type=int, default=200, help="of blobtend; the other faults grow with it")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="fixes choices, not timing")
    arguments = parser.parse_args()
    if not (arguments.binary.is_file() and os.access(arguments.binary, os.X_OK)):
        parser.error(f"{arguments.binary} is not a program")
    if arguments.kills < 0:
        parser.error("--kills cannot be negative")

    lab = Lab(arguments.seed)
    # So that boto3 finds no proxy, profile or key of the user's.
    os.environ.clear()
    os.environ["HOME"] = str(lab.folder)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.excepthook = lambda crash: lab.problems.append(f"{crash.thread} died of {crash.exc_value!r}")
    print(f"seed {lab.seed}, in {lab.folder}", flush=True)
    try:
        Story(lab, arguments.binary.resolve()).tell(arguments.kills)
    except Broken as why:
        lab.problems.append(str(why))
    finally:
        lab.close()

    for what, count in sorted(lab.counts.items()):
        print(f"{count:>9,}  {what}")
    if lab.problems:
        print(*lab.problems[:PROBLEMS_SHOWN], sep="\n")
        print(f"FAILED with {len(lab.problems)} problems; the logs and the data are in {lab.folder}")
        return 1
    shutil.rmtree(lab.folder)
    print("ok")
    return 0


sys.exit(main())
