"""Uses the report as a reader does. The default one has 550 images in 5 classes: 110 held out, 10 of them wrong."""

import csv
import struct
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

ODD_NAMES = ["</script><b>x</b>", "=1+1", "a \"b\", 'c' & d", "木目 خشب", "<!--<script>"]

# Where the first class's blue is drawn, how many colours the map has, and a hash of its pixels.
LOOK = """async () => {
  for (let i = 0; i < 2; i++) await new Promise(requestAnimationFrame);
  const map = document.getElementById("map"), { left, top } = map.getBoundingClientRect();
  const pen = new OffscreenCanvas(map.width, map.height).getContext("2d");
  pen.drawImage(map, 0, 0);
  const pixels = new Uint32Array(pen.getImageData(0, 0, map.width, map.height).data.buffer);
  const at = pixels.findIndex((p) => (p & 255) < 100 && (p >> 16 & 255) > 210);
  return {
    blue: at < 0 ? null : [left + at % map.width, top + Math.floor(at / map.width)],
    colours: new Set(pixels).size,
    hash: pixels.reduce((hash, p) => Math.imul(hash, 31) + p | 0, 0),
  };
}"""


def look(page):
    return page.evaluate(LOOK)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def drag(page, *corners):
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=2)
    page.mouse.up()


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path()


def saved_rows(page, control="#save-csv"):
    with saved(page, page.locator(control)).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_opens_on_the_held_out_images_and_filters(visit, made_up):
    page = visit(made_up())
    status = page.locator("#status")
    expect(status).to_contain_text("Showing 110 of 550 images")
    expect(page.locator(".score")).to_contain_text("90.9%")
    expect(page.locator(".curves figure")).to_have_count(2)
    page.get_by_label("Training", exact=True).check()
    expect(status).to_contain_text("Showing 550 images")
    page.locator("#classes input").first.uncheck()
    expect(status).to_contain_text("Showing 440 of")
    assert look(page)["blue"] is None
    page.locator("#classes .entry").first.hover()
    page.locator("#classes .link").first.click()
    expect(status).to_contain_text("Showing 110 of")
    assert look(page)["blue"] is not None


def test_hovering_describes_and_clicking_shows_neighbours(visit, made_up):
    page = visit(made_up())
    point = look(page)["blue"]
    page.mouse.move(*point)
    for fact in [".jpg", "Label", "Prediction", "Confidence", "Novelty"]:
        expect(page.locator("#tooltip")).to_contain_text(fact)
    expect(page.locator("#tooltip img")).to_have_js_property("naturalWidth", 96)
    path = page.locator("#tooltip .path").inner_text()
    page.mouse.click(*point)
    expect(page.locator("#focus .path")).to_have_text(path)
    neighbours = page.locator("#focus .tiles").last.locator(".tile")
    expect(neighbours).to_have_count(8)
    nearest = neighbours.first.get_attribute("title")
    neighbours.first.click()
    expect(page.locator("#focus .path")).to_have_text(nearest)


def test_pans_and_zooms_into_pictures(visit, made_up):
    page = visit(made_up())
    start = look(page)
    x, y = start["blue"]
    drag(page, (600, 400), (630, 420))
    assert look(page)["blue"] == pytest.approx([x + 30, y + 20], abs=1)
    page.mouse.move(x + 30, y + 20)
    page.mouse.wheel(0, -600)
    assert any(look(page)["colours"] > 2 * start["colours"] for _ in range(50))
    button(page, "Fit").click()
    assert look(page) == start


def test_each_colouring_and_theme_draws_another_map(visit, made_up):
    page = visit(made_up())
    hashes = set()
    for name in ["Label", "Prediction", "Error", "Confidence", "Novelty", "Group"]:
        page.get_by_label("Colour by").select_option(label=name)
        hashes.add(look(page)["hash"])
    expect(page.locator("#legend")).to_contain_text("batch 3")
    button(page, "Light or dark").click()
    hashes.add(look(page)["hash"])
    page.get_by_label("Names on the map").uncheck()
    assert len(hashes | {look(page)["hash"]}) == 8


def test_a_region_is_saved_as_csv(visit, made_up):
    page = visit(made_up())
    x, y = look(page)["blue"]
    page.mouse.move(x, y)
    path = page.locator("#tooltip .path").inner_text()
    page.keyboard.down("Shift")
    drag(page, (x - 20, y - 12), (x + 20, y - 12), (x, y + 25))
    page.keyboard.up("Shift")
    rows = saved_rows(page)
    assert path in [row["path"] for row in rows]
    assert len(rows) < 60
    assert {row["split"] for row in rows} == {"test"}

    button(page, "Clear").click()
    button(page, "Select").click()
    box = page.locator("#map").bounding_box()
    drag(page, (box["x"] + 2, box["y"] + 2), (box["x"] + box["width"] - 2, box["y"] + box["height"] - 2))
    assert len(saved_rows(page)) == 110


def test_search_says_what_the_filters_hide(visit, made_up):
    page = visit(made_up())
    page.get_by_label("Search by name").fill("IMAGE_7.jpg")
    expect(page.locator("#selection-name")).to_contain_text("0 images")
    button(page, "Show 1 hidden").click()
    assert [row["path"].split("/")[1] for row in saved_rows(page)] == ["image_7.jpg"]


def test_matrix_cells_and_galleries_select_their_images(visit, made_up):
    page = visit(made_up())
    page.locator(".matrix button").nth(1).click()
    rows = saved_rows(page)
    assert len(rows) == int(page.locator(".matrix button").nth(1).inner_text())
    assert len({(row["label"], row["predicted"]) for row in rows}) == 1

    button(page, "Errors").click()
    errors = saved_rows(page, "#tab >> text=Save CSV")
    assert len(errors) == page.locator("#tab .tile").count() == 10
    assert all(row["label"] != row["predicted"] for row in errors)
    button(page, "Show on map").click()
    expect(page.locator("#selection-name")).to_have_text("10 images predicted wrongly")

    button(page, "Suspect labels").click()
    page.locator("#tab .tile").first.click()
    expect(page.locator("#focus")).to_contain_text("May be")

    button(page, "Novel").click()
    novelty = [float(row["novelty"]) for row in saved_rows(page, "#tab >> text=Save CSV")]
    assert novelty == sorted(novelty, reverse=True)
    button(page, "More").click()
    expect(page.locator("#tab .tile")).to_have_count(96)


def test_the_view_is_saved_as_png_with_its_legend(visit, made_up):
    page = visit(made_up())
    file = saved(page, button(page, "Save PNG")).read_bytes()
    width, height = struct.unpack(">II", file[16:24])
    box = page.locator("#map").bounding_box()
    assert file.startswith(b"\x89PNG")
    assert width > box["width"] + 100
    assert height == round(box["height"])


def test_the_keyboard_alone_will_do(visit, made_up):
    page = visit(made_up())
    hashes = {look(page)["hash"]}
    for key in ["+", "ArrowLeft", "Enter", "n"]:
        page.keyboard.press(key)
        hashes.add(look(page)["hash"])
    assert len(hashes) == 5
    expect(page.locator("#focus")).to_be_visible()
    for key in ["Escape", "0", "a"]:
        page.keyboard.press(key)
    expect(page.locator("#focus")).to_be_hidden()
    expect(page.locator("#selection-name")).to_have_text("110 images in view")
    page.keyboard.type("/_0.jpg")
    expect(page.locator("#selection-name")).to_contain_text("1 image found")


def test_three_axes_turn_and_more_can_be_chosen(visit, made_up):
    page = visit(made_up(dim=3))
    before = look(page)
    drag(page, (600, 400), (700, 400))
    assert look(page)["hash"] != before["hash"]
    expect(button(page, "Turn")).to_be_visible()

    page = visit(made_up(dim=5))
    before = look(page)
    page.get_by_label("Across").select_option(label="z5")
    assert look(page)["hash"] != before["hash"]


def test_odd_names_stay_text(visit, made_up):
    file = made_up(variant="odd-names")
    page = visit(file)
    expect(page.locator("#title")).to_have_text(ODD_NAMES[0] + " @thumbnails@")
    expect(page.locator("#classes .clip")).to_have_text(ODD_NAMES)
    for key in "an":
        page.keyboard.press(key)
    expect(page.locator("#focus .path")).to_have_text(ODD_NAMES[0] + "/0.jpg")
    expect(page.locator("b", has_text="x")).to_have_count(0)

    inert = ["'=1+1" if name == "=1+1" else name for name in ODD_NAMES]
    rows = saved_rows(page)[:5]
    assert [(row["path"], row["label"], row["group"]) for row in rows] == [
        (f"{name}/{index}.jpg", name, name) for index, name in enumerate(inert)
    ]
    figure = ElementTree.parse(file.with_suffix(".svg"))
    assert set(ODD_NAMES) <= {element.text for element in figure.findall(".//{*}text")}


def test_new_images_stand_on_the_remembered_map(visit, made_up):
    page = visit(made_up(variant="added"))
    expect(page.locator("#status")).to_contain_text("Showing 110 images")
    expect(page.locator("#status")).to_contain_text("Faint points are the training images")
    expect(page.get_by_label("Colour by")).to_have_value("prediction")


def test_no_thumbnails_leaves_names(visit, made_up):
    page = visit(made_up(variant="no-thumbnails"))
    page.keyboard.press("n")
    expect(page.locator("#focus .tile").first).to_contain_text(".jpg")
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("shape", [(1, 1, 2), (40, 2, 1), (300, 0, 2), (940, 47, 3), (2000, 200, 20)], ids=str)
def test_any_shape_fits_a_narrow_dark_window(visit, made_up, shape):
    page = visit(made_up(*shape), viewport={"width": 380, "height": 700}, color_scheme="dark")
    for key in "an":
        page.keyboard.press(key)
    expect(page.locator("#focus")).to_be_visible()
    assert look(page)["colours"] > 10
    for tab in page.locator("#tabs button").all():
        tab.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_large_set_is_sampled_and_says_so(visit, made_up):
    file = made_up(points=22000, classes=10)
    assert file.stat().st_size < 15_000_000
    page = visit(file)
    expect(page.locator("#status")).to_contain_text("a sample of 20,000 from 22,000 images")
    page.keyboard.press("n")
    expect(page.locator("#focus .about img")).not_to_have_js_property("naturalWidth", 0)
