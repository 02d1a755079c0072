#!/usr/bin/env python3
"""Scores dren's default recipe on held-out images, beside UMAP and openTSNE.

    recipes.py KTH-TIPS2-b --folds 1 2 3 4 --checks gate maps unlabelled shuffled novelty suspects

Other options, such as --cache DIR, go to `dren train`. Needs numpy, scikit-learn, umap-learn and openTSNE.
"""

import argparse
import csv
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.manifold import trustworthiness
from sklearn.metrics import roc_auc_score, silhouette_score
from sklearn.neighbors import KNeighborsClassifier

PLANTED_SHARE = 0.05


def read_table(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def column(table, name, kind=str):
    return np.array([kind(row[name]) for row in table])


def places(table):
    return np.stack([column(table, name, float) for name in table[0] if name.startswith("z")], axis=1)


def reach(table):
    """Each image's distance from the median of its predicted class's training points, over their median distance."""
    z, labels, predicted = places(table), column(table, "label"), column(table, "predicted")
    result = np.zeros(len(z))
    for name in np.unique(predicted):
        known = z[(labels == name) & (column(table, "split") == "train")]
        core = np.median(known, axis=0)
        radius = np.median(np.linalg.norm(known - core, axis=1))
        result[predicted == name] = np.linalg.norm(z[predicted == name] - core, axis=1) / radius
    return result


@dataclass
class Dren:
    program: Path
    options: list[str]
    scratch: Path
    features: dict = field(default_factory=dict)

    def __call__(self, *arguments):
        done = subprocess.run([self.program, *map(str, arguments)], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr)

    def train(self, data, name, *options):
        run = self.scratch / name
        self("train", data, "--out", run, "--overwrite", "--no-thumbnails", *options, *self.options)
        return run

    def train_on(self, fold, labels, keep):
        """Trains on the images that `keep` marks, under other labels."""
        listing = self.scratch / "images.csv"
        with listing.open("w", newline="", encoding="utf-8") as file:
            rows = zip(fold.files[keep], labels[keep], fold.groups[keep], fold.splits[keep], strict=True)
            csv.writer(file).writerows([("path", "label", "group", "split"), *rows])
        return self.train(listing, "changed")


class Fold:
    """One run of `dren train` with its default settings."""

    def __init__(self, dren, data, number):
        self.run = dren.train(data, f"fold{number}", "--fold", number)
        self.metrics = json.loads((self.run / "metrics.json").read_text())["test"]
        table = [row for row in read_table(self.run / "embedding.csv") if row["split"] != "left_out"]
        paths = [Path(row["path"]) for row in table]
        self.files = np.array([str((data / path).absolute()) for path in paths])
        self.labels, self.splits = column(table, "label"), column(table, "split")
        # In class/group/image, the folder is the group.
        self.groups = np.array(
            [
                str(path.parent if path.parts[0] == label and len(path.parts) > 2 else path)
                for path, label in zip(paths, self.labels, strict=True)
            ]
        )
        self.test = self.splits == "test"
        self.table, self.z = table, places(table)

    def features(self, dren):
        """The trunk's embeddings, which are what the peers read."""
        missing = [file for file in self.files if file not in dren.features]
        if missing:
            dren("embed", self.run, *missing, "--features", "--out", dren.scratch / "features.npy")
            dren.features.update(zip(missing, np.load(dren.scratch / "features.npy"), strict=True))
        return np.stack([dren.features[file] for file in self.files])

    def scores(self, dren, name, z_train, z_test):
        """scikit-learn scores every map."""
        voters = KNeighborsClassifier(3).fit(z_train, self.labels[~self.test])
        return {
            f"{name}: k-NN accuracy": voters.score(z_test, self.labels[self.test]),
            f"{name}: trustworthiness": trustworthiness(self.features(dren)[self.test], z_test, n_neighbors=10),
        }


def umap_map(train, labels, test, dim):
    import umap

    model = umap.UMAP(n_components=dim, random_state=0, n_jobs=1)
    numbers = None if labels is None else np.unique(labels, return_inverse=True)[1]
    return model.fit_transform(train, numbers), model.transform(test)


def tsne_map(train, _labels, test, dim):
    import openTSNE

    embedding = openTSNE.TSNE(n_components=dim, random_state=0).fit(train)
    return np.asarray(embedding), np.asarray(embedding.transform(test))


def check_gate(_dren, fold):
    wrong = column(fold.table, "predicted") != fold.labels
    return {
        "gate: accuracy": fold.metrics["accuracy"],
        "gate: calibration error": fold.metrics["calibration_error"],
        "unknown: ordinary images": fold.metrics["unknown"],
        "reach: AUROC for errors": roc_auc_score(wrong[fold.test], reach(fold.table)[fold.test]),
        "dren's own score: k-NN accuracy": fold.metrics["knn_accuracy"],
        "dren's own score: trustworthiness": fold.metrics["trustworthiness"],
    }


def check_maps(dren, fold):
    x, test = fold.features(dren), fold.test
    peer = umap_map(x[~test], fold.labels[~test], x[test], fold.z.shape[1])
    return fold.scores(dren, "dren", fold.z[~test], fold.z[test]) | fold.scores(dren, "supervised UMAP", *peer)


def check_unlabelled(dren, fold):
    """dren maps the images, and then a table of the peers' features, which is timed. The peers are warmed up first."""
    x, test, dim = fold.features(dren), fold.test, fold.z.shape[1]
    z = places(read_table(dren.train_on(fold, np.full(len(x), ""), np.ones(len(x), bool)) / "embedding.csv"))
    scores = fold.scores(dren, "no labels, images", z[~test], z[test])
    known, new, placed = (dren.scratch / name for name in ("known.npy", "new.npy", "placed.npy"))
    np.save(known, x[~test])
    np.save(new, x[test])
    start = time.perf_counter()
    run = dren.train(known, "table", "--test-fraction", 0)
    dren("embed", run, new, "--out", placed)
    scores["no labels, table: seconds"] = time.perf_counter() - start
    scores |= fold.scores(dren, "no labels, table", places(read_table(run / "embedding.csv")), np.load(placed))
    for name, peer in {"UMAP": umap_map, "openTSNE": tsne_map}.items():
        peer(x[:100], None, x[100:120], dim)
        start = time.perf_counter()
        placed = peer(x[~test], None, x[test], dim)
        scores[f"no labels, {name}: seconds"] = time.perf_counter() - start
        scores |= fold.scores(dren, f"no labels, {name}", *placed)
    return scores


def check_shuffled(dren, fold):
    labels = np.random.default_rng(0).permutation(fold.labels)
    z = places(read_table(dren.train_on(fold, labels, np.ones(len(labels), bool)) / "embedding.csv"))
    scores = fold.scores(dren, "shuffled labels", z[~fold.test], z[fold.test])
    return scores | {"shuffled labels: silhouette": silhouette_score(z, labels)}


def check_novelty(dren, fold):
    """Each class in turn is kept out of training. Its test images should be more novel than the others."""
    results = []
    for withheld in np.unique(fold.labels):
        table = read_table(dren.train_on(fold, fold.labels, fold.test | (fold.labels != withheld)) / "embedding.csv")
        test = column(table, "split") == "test"
        new = column(table, "label")[test] == withheld
        novelty, unknown = column(table, "novelty", float)[test], column(table, "unknown", int)[test]
        results.append([roc_auc_score(new, novelty), roc_auc_score(new, reach(table)[test]), unknown[new].mean()])
    names = ["withheld class: novelty's AUROC", "withheld class: reach's AUROC", "withheld class: unknown"]
    return dict(zip(names, np.mean(results, axis=0), strict=True))


def check_suspects(dren, fold):
    """Some training labels are changed at random. As many of the first suspects should be those."""
    random = np.random.default_rng(0)
    train = np.flatnonzero(~fold.test)
    planted = random.choice(train, round(PLANTED_SHARE * len(train)), replace=False)
    labels = fold.labels.copy()
    for image in planted:
        labels[image] = random.choice(np.setdiff1d(fold.labels, labels[image]))
    run = dren.train_on(fold, labels, np.ones(len(labels), bool))
    first = [(dren.scratch / row["path"]).resolve() for row in read_table(run / "suspects.csv")[: len(planted)]]
    return {"suspects: planted errors found": np.mean([Path(file).resolve() in first for file in fold.files[planted]])}


def main():
    checks = {
        "gate": check_gate,
        "maps": check_maps,
        "unlabelled": check_unlabelled,
        "shuffled": check_shuffled,
        "novelty": check_novelty,
        "suspects": check_suspects,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=int, nargs="+", default=[1])
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    parser.add_argument("--dren", type=Path, default=Path("build/dren"))
    arguments, options = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as scratch:
        dren = Dren(arguments.dren, options, Path(scratch))
        folds = [Fold(dren, arguments.data, number) for number in arguments.folds]
        for name in arguments.checks:
            results = [checks[name](dren, fold) for fold in folds]
            for score in results[0]:
                values = [result[score] for result in results]
                print(f"{score:40} {np.mean(values):.4f}   ({' '.join(f'{v:.4f}' for v in values)})", flush=True)


if __name__ == "__main__":
    main()
