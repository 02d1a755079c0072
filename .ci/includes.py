"""Checks that includes point one way, and that no header needs a CUDA, JSON or codec library."""

import re
import sys
from pathlib import Path

# Each layer, with the others that it may include. A file belongs to the first one that its path starts with.
LAYERS = {
    "engine/": [],
    "data/io/": ["engine/"],
    "data/": ["engine/", "data/io/"],
    "weights/": ["engine/", "data/io/"],
    "nn/dren/": ["engine/", "data/io/", "data/", "weights/", "nn/"],
    "nn/": ["engine/"],
    "apps/": ["engine/", "data/io/", "data/", "weights/", "nn/", "nn/dren/"],
}
THIRD_PARTY = re.compile(r"cuda|cublas|nlohmann/|CLI/|stb|utf8proc|jpeglib|tiff|webp/|mpi\.h")
INSTALLED = re.compile(r"(engine/(?!cpu/|cuda/)|data/|weights/|nn/|apps/report/|apps/pages|apps/sweep_figures).*\.h")


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(layer)), None)


def fault_in(path: str, opener: str, included: str) -> str | None:
    layer = layer_of(path)
    if layer is None:
        return None
    if opener == '"':
        return "should be written as <dren/...>"
    if not included.startswith("dren/"):
        return "is not for a public header" if INSTALLED.fullmatch(path) and THIRD_PARTY.match(included) else None
    included = included.removeprefix("dren/")
    if INSTALLED.fullmatch(path) and not INSTALLED.fullmatch(included):
        return "is not installed"
    return None if layer_of(included) in [layer, *LAYERS[layer]] else f"is not below {layer}"


def main(paths: list[str]) -> int:
    faults = [
        f"{path}: the include of {included} {fault}"
        for path in paths
        for opener, included in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', Path(path).read_text(), re.MULTILINE)
        if (fault := fault_in(path, opener, included))
    ]
    print("\n".join(faults) or f"The includes of {len(paths)} files point one way.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
