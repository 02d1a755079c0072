#!/usr/bin/env python3
"""Times `dren train` on generated tables of extreme shapes, in CPU seconds on one thread.

    tables.py                  # the usual jobs
    tables.py 20000x32x10      # rows x columns x classes

Needs numpy and GNU time.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

# Each extreme follows the ordinary job that it is compared with.
JOBS = ["2000x3200x10", "2000x32000x10", "200000x32x10", "2000000x32x10", "25000x64x100", "25000x64x5000"]
FACTORS = 16


def make_table(rows, columns, classes):
    """Gaussian classes in a few hidden factors, which the columns mix under some noise."""
    random = np.random.default_rng(0)
    labels = random.permutation(rows) % classes
    factors = 2 * random.standard_normal((classes, FACTORS), np.float32)[labels]
    factors += random.standard_normal((rows, FACTORS), np.float32)
    table = factors @ random.standard_normal((FACTORS, columns), np.float32)
    table += random.standard_normal((rows, columns), np.float32)
    return table, labels


def time_job(program, job, scratch):
    table, run = scratch / "table.npy", scratch / "run"
    values, labels = make_table(*map(int, job.split("x")))
    np.save(table, values)
    np.save(table.with_suffix(".labels.npy"), labels)
    train = [program, "train", table, "--labels", table.with_suffix(".labels.npy"), "--out", run]
    command = ["/usr/bin/time", "-f", "%U %S %M", *train, "--threads", "1", "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    metrics = json.loads((run / "metrics.json").read_text())["test"]
    scores = f"{metrics['accuracy']:.3f} | {metrics['trustworthiness']:.3f}"
    return f"{user + system:.1f} | {kilobytes / 1024:.0f} | {scores}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    parser.add_argument("--build", type=Path, default=Path(os.environ.get("DREN_BUILD", "build")))
    options = parser.parse_args()
    print("| Rows x columns x classes | CPU seconds | Peak MB | Accuracy | Trustworthiness |")
    for job in options.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {job} | {time_job(options.build / 'dren', job, Path(scratch))} |", flush=True)


if __name__ == "__main__":
    main()
