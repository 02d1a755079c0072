"""The pages that the program itself writes, from a few tiny images and a trunk with random weights."""

import random
import subprocess

from playwright.sync_api import expect

CLASSES = ["<b>木", "=1+1"]


def test_train_and_embed_write_pages_that_work(visit, build, tmp_path):
    noise = random.Random(0)
    for index, name in enumerate(CLASSES):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(10):
            pixels = bytes(128 * index + noise.randrange(128) for _ in range(3 * 16 * 16))
            (tmp_path / "photos" / name / f"{number}.ppm").write_bytes(b"P6 16 16 255\n" + pixels)

    def dren(*words):
        subprocess.run([build / "dren", *words], cwd=tmp_path, check=True)

    dren("train", "photos", "--out", "run", "--weights", "random", "--size", "32", "--cache", "cache")
    page = visit(tmp_path / "run/report.html")
    expect(page.locator("#warning")).to_contain_text("4")
    expect(page.locator("#status")).to_contain_text("Showing 20 images")
    expect(page.locator("#classes .clip")).to_have_text(CLASSES)
    page.keyboard.press("n")
    expect(page.locator("#focus .about img")).to_have_js_property("naturalWidth", 96)

    dren("embed", "run", tmp_path / "photos" / CLASSES[0], "--out", "new.html", "--no-thumbnails")
    assert str(tmp_path) not in (tmp_path / "new.html").read_text()
    page = visit(tmp_path / "new.html")
    expect(page.locator("#status")).to_contain_text("Showing 10 images")
    page.keyboard.press("n")
    expect(page.locator("#focus .tile")).to_have_count(8)
    expect(page.locator("img")).to_have_count(0)


def test_the_pages_of_a_table_speak_of_rows(visit, build, tmp_path):
    noise = random.Random(0)
    rows = [f"{index % 2},{noise.gauss(index % 2, 1)},{noise.random()},{noise.random()}" for index in range(60)]
    (tmp_path / "table.csv").write_text("\n".join(["label,f1,f2,f3", *rows]))
    for words in ["train table.csv --out run --cache cache", "embed run table.csv --out new.html"]:
        subprocess.run([build / "dren", *words.split()], cwd=tmp_path, check=True)

    assert "Test rows (12)" in (tmp_path / "run/map.svg").read_text()
    for file, status in [("run/report.html", "60 rows"), ("new.html", "60 rows")]:
        page = visit(tmp_path / file)
        expect(page.locator("#status")).to_contain_text(status)
        for tab in page.locator("#tabs button").all():
            tab.click()
            for part in ["main", "#controls", "#findings", "#help"]:
                expect(page.locator(part)).not_to_contain_text("image", ignore_case=True)
