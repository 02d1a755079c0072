"""Labelling, and the parts of the page that explain, on made-up reports."""

import csv
import html
import itertools

from playwright.sync_api import expect
from test_page import button, look, saved, saved_rows


def saved_labels(page):
    with saved(page, button(page, "Save labels")).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    page.keyboard.press("Escape")
    return rows


def type_label(page, name):
    page.get_by_label("Label to give").fill(name)
    page.keyboard.press("Enter")


def test_the_queue_is_labelled_by_keys_and_edits_outlast_a_reload(visit, made_up):
    page = visit(made_up(variant="unlabelled"))
    classes = page.locator("#classes .clip").all_inner_texts()
    expect(page.locator("#status")).to_contain_text("Showing 550 images")
    page.locator("#tab .tile").first.click()
    page.keyboard.type("2l=new 1")
    page.keyboard.press("Enter")
    type_label(page, classes[0].upper())
    page.keyboard.type("63")
    page.keyboard.press("Control+z")
    type_label(page, "NA")
    expect(page.locator("#changes")).to_have_text("4 images changed")

    page.reload()
    rows = saved_labels(page)
    assert len(rows) == 550
    assert [row["label"] for row in rows[-5:]] == ["", "'=new 1", classes[0], "'=new 1", classes[1]]
    assert [row["label"] for row in rows[:5]] == classes
    button(page, "Discard all").click()
    expect(button(page, "Save labels")).to_be_hidden()
    button(page, "Undo").click()
    expect(page.locator("#changes")).to_have_text("4 images changed")


def test_frames_in_a_notebook_keep_their_edits_apart(visit, made_up, tmp_path):
    report = html.escape(made_up(variant="unlabelled").read_text())
    notebook = tmp_path / "notebook.html"
    frames = [f'<iframe srcdoc="{report}" name="{name}" width=1200 height=720></iframe>' for name in "ab"]
    notebook.write_text("<meta charset=utf-8>" + "".join(frames))
    page = visit(notebook)
    page.frame("a").locator("#tab .tile").first.click()
    page.keyboard.type("2")
    page.reload()
    expect(page.frame("a").locator("#changes")).to_have_text("1 image changed")
    expect(page.frame("b").locator("#status")).to_contain_text("Showing 550 images")
    expect(button(page.frame("b"), "Save labels")).to_be_hidden()


def test_a_selection_is_trimmed_in_its_grid_and_labelled(visit, made_up):
    page = visit(made_up())
    page.keyboard.press("a")
    page.locator("#grid .tile").first.click()
    expect(page.locator("#picture img")).to_have_js_property("naturalWidth", 96)
    expect(page.locator("#picture-size")).to_contain_text("The thumbnail")
    page.keyboard.press("Escape")
    page.locator("#grid .tick").first.click()
    expect(page.locator("#selection-name")).to_have_text("109 images picked")
    type_label(page, "rust")
    labels = [row["label"] for row in saved_labels(page)]
    assert labels.count("rust") == 109
    assert labels[0] != "rust"


def test_suspects_are_accepted_or_dismissed(visit, made_up):
    page = visit(made_up())
    button(page, "Suspect labels").click()
    first, second, *_ = saved_rows(page, "#tab >> text=Save CSV")
    assert first["suggested"] not in ["", first["label"]]
    button(page, "Accept").nth(0).click()
    button(page, "Dismiss").nth(1).click()
    expect(page.locator("#tab .tile").nth(1)).not_to_contain_text("→")
    labels = {row["path"]: row["label"] for row in saved_labels(page)}
    assert [labels[first["path"]], labels[second["path"]]] == [first["suggested"], second["label"]]


def test_a_sampled_page_saves_every_label(visit, made_up):
    page = visit(made_up(points=22000, classes=10))
    page.keyboard.press("n")
    type_label(page, "rust")
    rows = saved_labels(page)
    assert len({row["path"] for row in rows if row["label"] and row["group"]}) == 22000


def test_the_card_the_marks_and_the_copies_explain(visit, made_up):
    page = visit(made_up(variant="detailed"))
    marked = look(page)["hash"]
    page.get_by_label("Marks on the map").uncheck()
    unmarked = look(page)["hash"]
    button(page, "By likeness").click()
    assert len({marked, unmarked, look(page)["hash"]}) == 3
    button(page, "By class").click()
    assert look(page)["hash"] == unmarked

    page.keyboard.press("n")
    for fact in ["Runner-up", "unknown", "<i>line</i>007", "Nearest labelled examples"]:
        expect(page.locator("#focus")).to_contain_text(fact)
    examples = page.locator("#focus .tiles").first.locator(".tile")
    expect(examples).to_have_count(4)
    examples.first.click()
    expect(page.locator("#focus dl")).to_contain_text("Training")
    button(page, "Copies").click()
    expect(page.locator("#tab .set")).to_have_count(2)


def test_own_columns_colour_and_filter(visit, made_up):
    page = visit(made_up(variant="detailed"))
    page.get_by_label("Colour by").select_option(label="<i>line</i>")
    expect(page.locator("#legend .clip")).to_have_text(["007", "=A1"])
    page.get_by_label("Colour by").select_option(label="thickness")
    expect(page.locator("#legend")).to_have_text("0549")
    page.get_by_label("<i>line</i>", exact=True).select_option(label="007")
    expect(page.locator("#status")).to_contain_text("Showing 55 of")
    page.get_by_label("thickness to").fill("26")
    expect(page.locator("#status")).to_contain_text("Showing 4 of")


def test_a_batch_is_compared_with_training_and_each_group_has_a_verdict(visit, made_up):
    page = visit(made_up(variant="added"))
    unknown = page.locator(".shares .pair").first
    expect(unknown).to_have_text("Unknown5% → 23% !")
    unknown.click()
    expect(page.locator("#selection-name")).to_have_text("25 images unknown")
    button(page, "Groups").click()
    expect(page.locator("#tab .pair").first).to_have_text("batch 3Unknown25 of 25")
    expect(page.locator("#tab .pair").last).to_contain_text("Mixed")


def test_the_labels_of_the_loss_charts_stay_apart(visit, made_up):
    page = visit(made_up())
    boxes = [text.bounding_box() for text in page.locator(".curves text").all()]
    assert len(boxes) == 6
    for a, b in itertools.combinations(boxes, 2):
        assert any(
            a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in [("x", "width"), ("y", "height")]
        )
