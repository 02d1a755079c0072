"""From no label to a classifier, by the page and the command that it shows. No file is edited by hand."""

import csv
import os
import random
import struct
import subprocess

import pytest
from playwright.sync_api import expect
from test_labelling import type_label
from test_page import button

TINY = ["--weights", "random", "--size", "32", "--epochs", "2"]


class User:
    """Works in `folder`, but runs the page's commands from the home folder."""

    def __init__(self, build, folder):
        self.folder, self.home = folder, folder / "home"
        self.environment = {**os.environ, "HOME": str(self.home), "PATH": f"{build}:{os.environ['PATH']}"}
        self.environment["XDG_CACHE_HOME"] = str(self.home / ".cache")
        self.home.mkdir()

    def dren(self, *words):
        subprocess.run(["dren", *words], cwd=self.folder, env=self.environment, check=True)

    def retrain(self, page, data=None):
        with page.expect_download() as download:
            button(page, "Save labels").click()
        download.value.save_as(self.home / "Downloads" / download.value.suggested_filename)
        if data:
            page.locator("#saved").get_by_label("Data").fill(str(data))
        command = page.locator("#command").inner_text()
        subprocess.run(["sh", "-c", command], cwd=self.home, env=self.environment, check=True)
        page.reload()
        expect(button(page, "Save labels")).to_be_hidden()

    def table(self, name):
        with (self.folder / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def user(build, tmp_path):
    return User(build, tmp_path)


def write_picture(file, channel, noise):
    """A BMP of 120 x 120 pixels in blocks of noise, brighter in one channel."""
    blocks = [
        [bytes(noise.randrange(100) + 150 * (c == channel) for c in range(3)) for _ in range(8)] for _ in range(8)
    ]
    pixels = b"".join(b"".join(block * 15 for block in row) * 15 for row in blocks)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(struct.pack("<2sIIIIiiHH24x", b"BM", 54 + len(pixels), 0, 54, 40, 120, 120, 1, 24) + pixels)


def label_found(page, search, name):
    page.get_by_label("Search by name").fill(search)
    if page.locator("#reveal").is_visible():
        page.locator("#reveal").click()
    type_label(page, name)


def test_from_an_unlabelled_folder_to_a_corrected_classifier(visit, user):
    noise, colours = random.Random(0), ["blue", "green", "red"]
    for number in range(90):
        write_picture(user.folder / f"Ann's #1 photos/{colours[number % 3]}{number:02}.bmp", number % 3, noise)
    user.dren("train", "Ann's #1 photos", "--out", "run", *TINY)
    queue = [row["path"] for row in user.table("run/to-label.csv")]
    assert len(queue) == 90
    assert {path[:-6] for path in queue[:3]} == set(colours)

    page = visit(user.folder / "run/report.html")
    page.locator("#tab .tile").first.click()
    page.keyboard.press("f")
    expect(page.locator("#picture img")).to_have_js_property("naturalWidth", 120)
    for path in queue[:45]:
        expect(page.locator("#viewer-path")).to_have_text(path)
        if path.startswith("red"):
            page.keyboard.press("n")
        else:
            type_label(page, path[:-6])
    user.retrain(page)
    rows = user.table("run/embedding.csv")
    assert all(row["path"].startswith((row["predicted"], "red")) for row in rows)
    assert {row["path"] for row in user.table("run/to-label.csv")} == {row["path"] for row in rows if not row["label"]}
    assert user.table("run/to-label.csv")[0]["path"].startswith("red")

    # The split is drawn again for each set of labels, and only training labels are suspected. So plant several.
    planted = [row["path"] for row in rows if not row["label"] and row["path"].startswith("blue")][:3]
    for path in planted:
        label_found(page, path, "green")
    user.retrain(page)
    button(page, "Suspect labels").click()
    suspect = page.locator("#tab .tile").first.get_attribute("title")
    assert suspect in planted
    button(page, "Accept").first.click()
    for path in set(planted) - {suspect}:
        label_found(page, path, "blue")
    label_found(page, "red0", "red")
    label_found(page, "red1", "red")
    user.retrain(page)
    rows = user.table("run/embedding.csv")
    assert all(row["path"].startswith(row["label"]) and row["path"][:-6] == row["predicted"] for row in rows)
    assert {row["label"] for row in rows if row["path"] in planted} == {"blue"}
    assert str(user.folder) not in (user.folder / "run/report.html").read_text()


def test_a_list_of_absolute_paths_keeps_its_columns_and_its_secrets(visit, user):
    noise = random.Random(0)
    lines = ["path,kind,line,operator,novelty"]
    for number in range(24):
        file = user.folder / f"private/shift{number % 2}/camera/{number // 2}.bmp"
        write_picture(file, number % 2, noise)
        lines.append(f"{file},{'ab'[number % 2] * 2},00{number % 3},=Ann {number},high")
    listing = user.folder / "hidden/deep/lists/all.csv"
    listing.parent.mkdir(parents=True)
    listing.write_text("\n".join(lines))
    options = ["--label-column", "kind", "--group-column", "none", "--show-column", "line"]
    user.dren("train", listing, "--out", "run", *options, *TINY)

    with pytest.raises(subprocess.CalledProcessError):  # Without --show-column it is another run.
        user.dren("train", listing, "--out", "run", *options[:4], *TINY)
    user.dren("train", listing, "--out", "run", *options, *TINY)
    listing.write_text("\n".join(lines) + "er")
    with pytest.raises(subprocess.CalledProcessError):
        user.dren("train", listing, "--out", "run", *options, *TINY)

    source = (user.folder / "run/report.html").read_text()
    assert [secret for secret in ["private", "hidden/", "=Ann", user.folder.name] if secret in source] == []
    page = visit(user.folder / "run/report.html")
    expect(page.locator("#columns option")).to_have_text(["All", "000", "001", "002"])
    label_found(page, "shift1/camera/0.bmp", "aa")
    user.retrain(page, data=listing)
    rows = user.table("run/embedding.csv")
    assert [row["label"] for row in rows[:4]] == ["aa", "aa", "aa", "bb"]
    assert list(rows[1].items())[-3:] == [("line", "001"), ("operator", "'=Ann 1"), ("data_novelty", "high")]

    for _ in range(2):  # The second replaces the first, which it knows for its own.
        user.dren("embed", "run", listing, "--out", "new.csv")
    assert user.table("new.csv")[1]["line"] == "001"
    with pytest.raises(subprocess.CalledProcessError):
        user.dren("embed", "run", listing, "--out", "new.html", "--show-column", "absent")


def test_a_table_is_labelled_twice_and_keeps_its_split(visit, user):
    noise = random.Random(0)
    lines = ["label,split,f1,f2,f3"]
    for row in range(60):
        known = f"{'ab'[row % 2]},train" if row < 40 else ",test"
        lines.append(f"{known},{noise.gauss(4 * (row % 2), 1)},{noise.random()},{noise.random()}")
    (user.folder / "table.csv").write_text("\n".join(lines))
    user.dren("train", user.folder / "table.csv", "--out", user.folder / "run", "--epochs", "2")
    assert len(user.table("run/to-label.csv")) == 20

    page = visit(user.folder / "run/report.html")
    label_found(page, "59", "c")
    label_found(page, "11", "b")
    label_found(page, "12", "a")
    page.get_by_label("Search by name").fill("13")
    button(page, "None").click()
    user.retrain(page)
    label_found(page, "60", "c")
    user.retrain(page)
    rows = user.table("run/embedding.csv")
    assert [row["label"] for row in rows[9:14]] == ["b", "b", "a", "", "b"]
    assert [(row["label"], row["split"]) for row in rows[57:]] == [("", "left_out"), ("c", "train"), ("c", "train")]
