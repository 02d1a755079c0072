#!/usr/bin/env python3
"""Times the work of `dren bench` in the tools that one would otherwise use. Prints a line of JSON for each peer.

    peers.py --arch resnet18 --batch 32 --peers torch-tuned onnxruntime openvino finetune-tuned

Weights and images are random, as they are in `dren bench`.
"""

import argparse
import io
import json
import os
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial

import timm
import torch
import torchvision
from torch.fx.experimental.optimization import fuse

Step = Callable[[], object]
THREADS = len(os.sched_getaffinity(0))
CLASSES = 47


def dinov2_small(**head: object) -> torch.nn.Module:
    return timm.create_model("vit_small_patch14_reg4_dinov2", img_size=224, **head)


def trunk_of(arch: str) -> torch.nn.Module:
    if arch == "dinov2-small":
        return dinov2_small(global_pool="").eval().requires_grad_(False)
    *layers, _pool, _classifier = torchvision.models.get_model(arch).children()
    return torch.nn.Sequential(*layers).eval().requires_grad_(False)


def exported(arch: str, images: torch.Tensor) -> bytes:
    with io.BytesIO() as file, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(trunk_of(arch), (images,), file, input_names=["images"], dynamo=False)
        return file.getvalue()


def as_cuda_graph(step: Step) -> Step:
    """Capture needs a few runs beforehand on a stream other than the default one."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        step(), step(), step()
    torch.cuda.synchronize()
    recording = torch.cuda.CUDAGraph()
    with torch.cuda.graph(recording):
        step()
    return lambda: (recording.replay(), step)  # The step holds the tensors that the recording reads.


def plain_torch(arch: str, images: torch.Tensor) -> Step:
    network = trunk_of(arch).to(images.device)
    return lambda: network(images)


def tuned_torch(arch: str, images: torch.Tensor) -> Step:
    """Channels last with batch norm folded; then oneDNN's fusions on a CPU, or fp16 and a graph on a GPU."""
    layout = {"dtype": torch.half if images.is_cuda else torch.float, "memory_format": torch.channels_last}
    network = trunk_of(arch) if arch == "dinov2-small" else fuse(trunk_of(arch))
    network = network.requires_grad_(False).to(images.device).to(**layout)
    images = images.to(**layout)
    if images.is_cuda:
        return as_cuda_graph(lambda: network(images))
    with warnings.catch_warnings(action="ignore"):
        optimised = torch.jit.optimize_for_inference(torch.jit.trace(network.eval(), images))
    return lambda: optimised(images)


def onnx_runtime(arch: str, images: torch.Tensor) -> Step:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    runner = onnxruntime.InferenceSession(exported(arch, images), options, ["CPUExecutionProvider"])
    feed = {"images": images.numpy()}
    return lambda: runner.run(None, feed)


def open_vino(arch: str, images: torch.Tensor, **hints: str) -> Step:
    """Without a hint it computes in bf16 wherever the CPU can."""
    import openvino

    core = openvino.Core()
    network = core.read_model(exported(arch, images))
    request = core.compile_model(network, "CPU", {"INFERENCE_NUM_THREADS": THREADS, **hints}).create_infer_request()
    return lambda: request.infer(images.numpy(), share_inputs=True)


def finetuning(arch: str, images: torch.Tensor, tuned: bool = False) -> Step:
    """Tuned means channels last and a fused Adam."""
    layout = torch.channels_last if tuned else torch.contiguous_format
    make = dinov2_small if arch == "dinov2-small" else partial(torchvision.models.get_model, arch)
    network = make(num_classes=CLASSES).to(images.device, memory_format=layout)
    images = images.contiguous(memory_format=layout)
    labels = torch.arange(len(images), device=images.device) % CLASSES
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-4, fused=True if tuned else None)

    def step() -> None:
        torch.nn.functional.cross_entropy(network(images), labels).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


PEERS: dict[str, Callable[[str, torch.Tensor], Step]] = {
    "torch": plain_torch,
    "torch-tuned": tuned_torch,
    "onnxruntime": onnx_runtime,
    "openvino": open_vino,
    "openvino-fp32": lambda arch, images: open_vino(arch, images, INFERENCE_PRECISION_HINT="f32"),
    "finetune": finetuning,
    "finetune-tuned": lambda arch, images: finetuning(arch, images, tuned=True),
}


def make_timer(peer: str, arch: str, batch: int, device: str = "cpu") -> Callable[[float], float]:
    """Returns a function that runs the warmed-up peer for some seconds, and gives its median images per second."""
    torch.set_num_threads(THREADS)
    torch.backends.cudnn.benchmark = True
    step = PEERS[peer](arch, torch.randn(batch, 3, 224, 224, device=device))
    steps_in_round = 1 if device == "cpu" else 10

    def one_round() -> float:
        start = time.perf_counter()
        for _ in range(steps_in_round):
            step()
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def images_per_second(seconds: float) -> float:
        rounds: list[float] = []
        while len(rounds) < 3 or sum(rounds) < seconds:
            rounds.append(one_round())
        return batch * steps_in_round / statistics.median(rounds)

    one_round(), one_round()
    return images_per_second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", nargs="+", choices=PEERS, required=True)
    parser.add_argument("--arch", nargs="+", default=["resnet18"])
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=2)
    options = parser.parse_args()
    for arch in options.arch:
        for peer in options.peers:
            rate = make_timer(peer, arch, options.batch, options.device)(options.seconds)
            print(json.dumps({"peer": peer, "arch": arch, "batch": options.batch, "images_per_s": rate}), flush=True)


if __name__ == "__main__":
    main()
