#!/usr/bin/env python3
"""Times dren beside its peers on this CPU, and prints the tables of docs/speed.md. Run it on an idle machine.

The contestants take turns for several rounds, so that a slow spell falls on all of them. Each figure is the median over
the rounds, and each ratio is the median of the rounds' own ratios.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import peers

TRUNKS = [("resnet18", 32), ("resnet50", 32), ("dinov2-small", 32), ("resnet18", 1)]
FINETUNES = [("resnet18", 32), ("resnet50", 16), ("dinov2-small", 16)]
IN_FP32 = ["onnxruntime", "openvino-fp32"]


def run(*command: object) -> tuple[dict, float]:
    """A program's JSON, and its peak memory in MB."""
    # A child's peak starts from its parent's size, so it is forked from a small program instead of from this one.
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], capture_output=True, text=True, check=True)
    return json.loads(done.stdout), int(done.stderr.split()[-1]) / 1024


def dren(options: argparse.Namespace, *arguments: object) -> tuple[dict, float]:
    return run(options.program, "bench", *arguments, "--device", "cpu", "--seconds", options.seconds, "--json")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def lead(rates: dict[str, list[float]], ours: str, rivals: list[str]) -> str:
    best = [max(in_round) for in_round in zip(*(rates[name] for name in rivals if name in rates), strict=True)]
    return f"{median(mine / theirs for mine, theirs in zip(rates[ours], best, strict=True)):.2f}x"


def take_turns(timers: dict, seconds: float, rates: dict[str, list[float]]) -> None:
    for peer, timer in timers.items():
        rates[peer].append(timer(seconds))
        time.sleep(0.1)  # Lets its threads stop spinning.


def compare_trunks(options: argparse.Namespace) -> None:
    header("Images/s", *options.peers, "exact", "fast", "exact / best fp32", "fast / best fp32", "fast / best")
    for arch, batch in TRUNKS:
        if arch not in options.arch:
            continue
        timers = {peer: peers.make_timer(peer, arch, batch) for peer in options.peers}
        rates = defaultdict(list)
        for _ in range(options.rounds):
            take_turns(timers, options.seconds, rates)
            for precision in "exact", "fast":
                result, _ = dren(options, "backbone", "--backbone", arch, "--batch", batch, "--precision", precision)
                rates[precision].append(result["images_per_s"])
        ratios = lead(rates, "exact", IN_FP32), lead(rates, "fast", IN_FP32), lead(rates, "fast", options.peers)
        row(f"{arch}, batch {batch}", *(f"{median(each):.0f}" for each in rates.values()), *ratios)


def compare_finetuning(options: argparse.Namespace) -> None:
    header("Fine-tuning", "PyTorch, images/s", "dren", "ratio", "PyTorch, MB", "dren")
    for arch, batch in FINETUNES:
        if arch not in options.arch:
            continue
        peer_options = "--peers", "finetune-tuned", "--arch", arch, "--batch", batch, "--seconds", options.seconds
        theirs, their_memory = run(sys.executable, peers.__file__, *peer_options)
        ours, our_memory = dren(options, "finetune", "--backbone", arch, "--batch", batch)
        rates = theirs["images_per_s"], ours["images_per_s"]
        speeds = f"{rates[0]:.1f}", f"{rates[1]:.1f}", f"{rates[1] / rates[0]:.2f}x"
        row(f"{arch}, batch {batch}", *speeds, round(their_memory), round(our_memory))


def compare_embedding(options: argparse.Namespace) -> None:
    """The whole command, from its start to its last row, beside the peers' trunks alone."""
    if not options.embed:
        return
    header("Images/s", *(f"{peer}, trunk alone" for peer in options.peers), "dren embed", "ratio")
    timers = {peer: peers.make_timer(peer, "resnet18", 32) for peer in options.peers}
    rates = defaultdict(list)
    for _ in range(options.rounds):
        take_turns(timers, options.seconds, rates)
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as cache:
            command = [options.program, "embed", *options.embed, "--cache", cache]
            table = subprocess.run(command, capture_output=True, check=True).stdout
        rates["embed"].append((table.count(b"\n") - 1) / (time.perf_counter() - start))
    row("resnet18", *(f"{median(each):.0f}" for each in rates.values()), lead(rates, "embed", options.peers))


def time_loss(options: argparse.Namespace) -> None:
    result, _ = dren(options, "loss", "--batch", 128)
    print(f"\nP, Q, KL and its gradient for 128 x 1,024 features: {128e3 / result['images_per_s']:.2f} ms")


def main() -> None:
    parts = {
        "trunks": compare_trunks,
        "finetuning": compare_finetuning,
        "embedding": compare_embedding,
        "loss": time_loss,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=Path(os.environ.get("DREN_BUILD", "build")) / "dren")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--peers", nargs="+", choices=peers.PEERS, default=["torch-tuned", *IN_FP32, "openvino"])
    parser.add_argument(
        "--embed", nargs=2, metavar=("RUN", "IMAGES"), help="a ResNet18 model, and a folder to time it on"
    )
    parser.add_argument("--arch", nargs="+", default=[arch for arch, _ in FINETUNES], help="the trunks to time")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="for each contestant in each round")
    options = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else os.uname().machine}, {peers.THREADS} threads")
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
