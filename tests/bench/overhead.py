#!/usr/bin/env python3
"""Times one image's prediction in the C++ library, from Python and through the stream: overhead.py RUN IMAGE

Needs the dren package, Pillow, and the target time_library in $DREN_BUILD.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import dren
import numpy as np
from PIL import Image

ROUNDS = 5


def median_seconds(call):
    seconds = []
    while sum(seconds) < 1:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main(run, file):
    build = Path(os.environ.get("DREN_BUILD", "build"))
    model, picture = dren.Model.load(run), Image.open(file)
    pixels = np.asarray(picture)
    library = [build / "tests/bench/time_library", "predict", file, run, "", "", "0", ""]
    embed = [build / "dren", "embed", run, "-", "--json"]
    with subprocess.Popen(embed, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as stream:
        calls = {
            "Python, a path": lambda: model.predict(file),
            "Python, an array": lambda: model.predict(pixels),
            "Python, a Pillow image": lambda: model.predict(picture),
            "The stream": lambda: (stream.stdin.write(file + "\n"), stream.stdout.readline()),
        }
        rounds = [
            [*map(float, subprocess.check_output(library).split()), *map(median_seconds, calls.values())]
            for _ in range(ROUNDS)
        ]
    for name, seconds in zip(["C++, a path", "C++, pixels", *calls], np.median(rounds, axis=0), strict=True):
        print(f"| {name} | {1000 * seconds:.2f} ms |")


if __name__ == "__main__":
    main(*sys.argv[1:])
