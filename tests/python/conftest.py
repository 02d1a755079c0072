"""These tests use the installed package, and the `dren` command that it brings."""

import subprocess

import dren
import numpy as np
import pytest
from PIL import Image

QUICK = {"weights": "random", "size": 32, "epochs": 20}


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def quick():
    return QUICK


@pytest.fixture(scope="session")
def command():
    def run(*arguments, **options):
        return subprocess.run(["dren", *map(str, arguments)], capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Three classes of 16 noisy images, each of its own colour."""
    folder = tmp_path_factory.mktemp("photos")
    random = np.random.default_rng(0)
    for colour, name in enumerate(["=red", "green", "grün"]):
        (folder / name).mkdir()
        for i in range(16):
            pixels = random.integers(0, 128, (40, 48, 3), dtype=np.uint8)
            pixels[..., colour] += 120
            Image.fromarray(pixels).save(folder / name / f"{i:02}.png")
    return folder


@pytest.fixture(scope="session")
def files(photos):
    return sorted(photos.glob("*/*.png"))


@pytest.fixture(scope="session")
def run_folder(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    dren.train(photos, out=folder, **QUICK)
    return folder


@pytest.fixture(scope="session")
def model(run_folder):
    return dren.Model.load(run_folder)


@pytest.fixture
def table():
    y = np.arange(360) % 3
    return np.random.default_rng(0).normal(size=(360, 6)).astype(np.float32) + 3 * np.eye(6, dtype=np.float32)[y], y
