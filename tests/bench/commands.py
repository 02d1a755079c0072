#!/usr/bin/env python3
"""Times dren's commands and their library calls on generated JPEGs, and prints a table of docs/speed.md.

    commands.py --images 20 --pixels 4000x3000

Run it on an idle machine. Needs numpy, Pillow, GNU time and the build's target time_library.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = 4
# More distinct photographs would not fit a small disk, so the rest are links, which dren decodes like any other file.
MOST_PIXELS = 1_500_000_000
SWEEP_GRID = ["--methods", "resnet", "--dims", "2", "--lambdas", "0.5", "--folds", "1"]


def picture(number, width, height):
    """Blurred colours under a grain, which JPEG compresses about as well as a photograph."""
    random = np.random.default_rng(number)
    side = 2 + 6 * (number % CLASSES)
    colours = Image.fromarray(random.integers(30, 220, (side, side, 3), np.uint8)).resize((width, height))
    return Image.fromarray(np.asarray(colours) + random.integers(0, 16, (height, width, 1), np.uint8))


def write_images(folder, count, width, height):
    distinct = max(MOST_PIXELS // (width * height * CLASSES), 1) * CLASSES
    path_of = [folder / str(number % CLASSES) / f"{number}.jpg" for number in range(count)]
    for number, path in enumerate(path_of):
        path.parent.mkdir(parents=True, exist_ok=True)
        if number < distinct:
            picture(number, width, height).save(path, quality=90)
        else:
            path.hardlink_to(path_of[number % distinct])


def measure(*command):
    """A program's output, its seconds and its peak memory in MB."""
    done = subprocess.run(["/usr/bin/time", "-f", "%e %M", *map(str, command)], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    seconds, kilobytes = done.stderr.split()[-2:]
    return done.stdout, float(seconds), round(int(kilobytes) / 1024)


def time_command(name, options, scratch, threads, through_library):
    command, _, cache_state = name.partition(",")
    data, cache, out = scratch / "data", scratch / "cache", scratch / ("sweep" if command == "sweep" else "run")
    if not cache_state:
        shutil.rmtree(cache, ignore_errors=True)
    shutil.rmtree(scratch / "sweep", ignore_errors=True)
    if through_library:
        program = options.build / "tests/bench/time_library"
        return float(measure(program, command, data, out, options.weights, options.size, threads, cache)[0]), None
    training = [data, "--out", out, "--overwrite", "--weights", options.weights, "--size", options.size]
    arguments = {
        "train": training,
        "sweep": [*training, *SWEEP_GRID],
        "embed": [out, data],
        "knn": [out, data],
    }
    running = ["--cache", cache, "--threads", threads, "--device", "cpu"]
    return measure(options.build / "dren", command, *arguments[command], *running)[1:]


def main():
    names = ["train", "train,warm", "embed", "embed,warm", "knn", "sweep"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path(os.environ.get("DREN_BUILD", "build")))
    parser.add_argument("--images", type=int, default=20)
    parser.add_argument("--pixels", default="64x64")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--weights", default="timm/resnet18.tv_in1k")
    parser.add_argument("--commands", nargs="+", choices=names, default=names, help="embed and knn need train first")
    parser.add_argument("--threads", nargs="+", type=int, default=[0, 1], help="0 is all")
    parser.add_argument("--no-library", action="store_true")
    options = parser.parse_args()

    ways = [(threads, library) for threads in options.threads for library in [False, True][: 2 - options.no_library]]
    titles = [f"{'Library' if library else 'Command'}, {threads or 'all'} threads" for threads, library in ways]
    print("| Seconds |", " | ".join(titles), "| Peak MB |")
    with tempfile.TemporaryDirectory() as scratch:
        write_images(Path(scratch, "data"), options.images, *map(int, options.pixels.split("x")))
        for name in options.commands:
            results = [time_command(name, options, Path(scratch), *way) for way in ways]
            print(f"| {name} |", *(f"{seconds:.2f} |" for seconds, _ in results), results[0][1], "|", flush=True)


if __name__ == "__main__":
    main()
