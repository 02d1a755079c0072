#!/usr/bin/env python3
"""Times dren.DREN beside UMAP and openTSNE on generated tables, and scores each map on rows that it has not seen.

    estimator.py                           # 10,000 and 500,000 rows
    estimator.py 20000x64x10 --only dren   # rows x columns x classes

Needs the dren package, scikit-learn, umap-learn and opentsne.
"""

import argparse
import time

import numpy as np
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier
from tables import make_table

SCORED = 5000


def dren_map(x, y):
    import dren

    estimator = dren.DREN().fit(x, y)
    return estimator.embedding_, estimator.transform


def umap_map(x, y):
    import umap

    # With its default, older pipeline, the spectral start alone takes over a quarter of an hour on 500,000 rows.
    estimator = umap.UMAP(compatibility_layout=False).fit(x, y)
    return estimator.embedding_, estimator.transform


def tsne_map(x, _):
    import openTSNE

    embedding = openTSNE.TSNE(n_jobs=-1).fit(x)
    return embedding, embedding.transform


# Each with whether it is given the labels.
METHODS = {
    "dren": (dren_map, False),
    "UMAP": (umap_map, False),
    "openTSNE": (tsne_map, False),
    "dren, labelled": (dren_map, True),
    "UMAP, labelled": (umap_map, True),
}


def measure(method, labelled, x, y, rows):
    """The rows after the first `rows` are the new ones."""
    method(x[:5000], y[:5000] if labelled else None)[1](x[rows:][:500])  # Compiles what the peers compile.
    start = time.perf_counter()
    known, transform = method(x[:rows], y[:rows] if labelled else None)
    fitted = time.perf_counter()
    new = np.asarray(transform(x[rows:]))
    placed = time.perf_counter()
    accuracy = KNeighborsClassifier(3).fit(np.asarray(known), y[:rows]).score(new, y[rows:])
    faithful = trustworthiness(x[rows:][:SCORED], new[:SCORED], n_neighbors=10)
    return f"{fitted - start:.2f} | {placed - fitted:.3f} | {accuracy:.1%} | {faithful:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=["10000x64x100", "500000x64x100"])
    parser.add_argument("--only", nargs="+", choices=METHODS, default=METHODS)
    options = parser.parse_args()
    print("| Table | Method | fit, s | transform of a fifth as many, s | k-NN accuracy | Trustworthiness |")
    for job in options.jobs:
        rows, columns, classes = map(int, job.split("x"))
        x, y = make_table(rows + rows // 5, columns, classes)
        for name in options.only:
            print(f"| {job} | {name} | {measure(*METHODS[name], x, y, rows)} |", flush=True)


if __name__ == "__main__":
    main()
