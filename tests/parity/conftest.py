"""These tests compare the build in $DREN_BUILD with PyTorch and scikit-learn, on the weights in $DREN_PRETRAINED."""

import os
import subprocess
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file


@pytest.fixture
def build():
    return Path(os.environ.get("DREN_BUILD", Path(__file__).parents[2] / "build"))


@pytest.fixture
def weights(name):
    path = Path(os.environ.get("DREN_PRETRAINED", "")) / f"{name}.safetensors"
    if not path.exists():
        pytest.skip(f"$DREN_PRETRAINED does not hold {path.name}")
    return path


@pytest.fixture
def probe(build, tmp_path):
    """Hands tensors to probe.cpp and returns its results."""

    def run(job, tensors, weights=None):
        given, answer = tmp_path / "input.safetensors", tmp_path / "output.safetensors"
        metadata = {"weights": str(weights)} if weights else None
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, given, metadata)
        subprocess.run([build / "tests/parity/parity_probe", job, given, answer], check=True)
        results = load_file(answer)
        answer.unlink()
        return results

    return run
