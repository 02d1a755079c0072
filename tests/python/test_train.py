"""train() and Model, beside the command line."""

import csv
import html
import io
import pickle
from pathlib import Path

import dren
import numpy as np
import pandas as pd
import pytest
from PIL import Image

FIELDS = ["z", "label", "confidence", "novelty", "unknown", "runner_up"]


def assert_same(first, second):
    for name in FIELDS:
        np.testing.assert_array_equal(
            getattr(first, name), getattr(second, name), err_msg=name, strict=name != "label" and name != "runner_up"
        )


def flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def test_a_run_folder_is_the_commands(command, photos, quick, tmp_path):
    dren.train(photos, out=tmp_path / "python", dim=3, lambda_=0.25, test_fraction=0.25, **quick)
    options = [*flags(quick), "--dim=3", "--lambda=0.25", "--test-fraction=0.25"]
    assert command("train", photos, "--out", tmp_path / "shell", *options).returncode == 0
    written = sorted(file.name for file in (tmp_path / "shell").iterdir())
    assert "report.html" in written
    for name in written:
        assert (tmp_path / "python" / name).read_bytes() == (tmp_path / "shell" / name).read_bytes(), name


def test_predictions_are_the_commands(command, model, run_folder, photos):
    rows = list(csv.DictReader(io.StringIO(command("embed", run_folder, photos).stdout)))
    found = model.predict(photos)
    assert len(found) == 48
    assert found.path.tolist() == [row["path"] for row in rows]
    assert found.label.tolist() == [row["predicted"].removeprefix("'") for row in rows]
    assert found.unknown.tolist() == [row["unknown"] == "1" for row in rows]
    numbers = np.array([[row[name] for name in ("z1", "z2", "confidence", "novelty")] for row in rows], np.float32)
    np.testing.assert_array_equal(np.column_stack([found.z, found.confidence, found.novelty]), numbers)
    assert_same(dren.Run.load(run_folder), found)


def test_arrays_and_pillow_images_give_what_their_files_give(model, files):
    expected = model.predict(files)
    arrays = [np.asarray(Image.open(file)) for file in files]
    for images in (arrays, np.stack(arrays), map(Image.open, files), [*files[:5], *arrays[5:]], pd.Series(files)):
        assert_same(model.predict(images), expected)
    for image in (str(files[0]), arrays[0], np.asfortranarray(arrays[0]), Image.open(files[0])):
        assert_same(model.predict(image), model.predict(files[:1]))


@pytest.mark.parametrize("kind", ["1", "L", "P", "LA", "RGBA", "I;16", "F", "turned"])
def test_every_kind_of_pillow_image_is_read_as_its_file(model, files, tmp_path, kind):
    picture, file = Image.open(files[20]).rotate(10), tmp_path / ("image.tif" if kind == "F" else "image.png")
    if kind == "turned":
        exif = Image.Exif()
        exif[0x0112] = 6
        picture.save(file := tmp_path / "image.jpg", exif=exif)
    elif kind == "I;16":
        Image.fromarray(np.asarray(picture.convert("L")).astype(np.uint16) * 257).save(file)
    else:
        picture = picture.convert(kind)
        if kind.endswith("A"):
            picture.putalpha(Image.linear_gradient("L").resize(picture.size))
        picture.save(file)
    assert_same(model.predict(Image.open(file)), model.predict(file))


def test_floats_from_0_to_1_are_the_same_picture(model, files):
    pixels = np.asarray(Image.open(files[0]).rotate(10))
    assert_same(model.predict(pixels / 255), model.predict(pixels))


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((3, 40, 40), np.uint8), "colours first"),
        (np.zeros((2, 3, 40, 40), np.uint8), "last axis has 40 bands"),
        (np.random.default_rng(0).integers(1, 200, (40, 40, 4), np.uint8), "hardly ever opaque"),
        (np.random.default_rng(0).normal(size=(40, 40, 3)), "--range"),
        (np.zeros((0, 40, 3), np.uint8), "40 x 0"),
        (np.zeros(40), "axes"),
        ([], "no images"),
        (None, "not a path"),
    ],
)
def test_arrays_that_could_be_misread_are_refused(model, image, cause):
    with pytest.raises(ValueError, match=cause):
        model.predict(image)


def test_training_on_arrays_is_training_on_their_files(run_folder, files, quick):
    labels = [file.parent.name for file in files]
    for images in (np.stack([Image.open(file) for file in files]), files):
        run = dren.train(images, labels, **quick)
        assert_same(run, dren.Run.load(run_folder))
    assert run.model.classes == ["=red", "green", "grün"]


def test_a_table_in_memory_is_its_file(command, table, tmp_path):
    X, y = table
    frame = pd.DataFrame(X, columns=list("abcdef"))
    whole = frame.assign(row=range(len(y)), label=y, note='a "text", too')
    whole.to_csv(tmp_path / "table.csv", index=False)
    assert command("train", tmp_path / "table.csv", "--out", tmp_path / "run").returncode == 0
    expected = dren.Run.load(tmp_path / "run")
    for run in (
        dren.train(X, y),
        dren.train(X.astype(float).tolist(), y * 1.0),
        dren.train(frame, y),
        dren.train(whole),
    ):
        assert_same(run, expected)
        assert run.metrics["test"] == expected.metrics["test"]
    assert run.model.headings == list("abcdef")
    for rows in (X, frame[list("fedcba")], whole, frame.rename(columns=str.upper), tmp_path / "table.csv"):
        assert_same(run.model.predict(rows), expected)


def test_groups_stay_on_one_side_and_gaps_are_no_class(table):
    X, y = table
    groups = np.arange(len(y)) // 12
    run = dren.train(
        X, [[label, None, np.nan, -1][i % 20 if i % 20 < 4 else 0] for i, label in enumerate(y)], groups=groups
    )
    assert run.model.classes == ["0", "1", "2"]
    assert set(run.split) == {"train", "test"}
    assert all(len(set(run.split[groups == group])) == 1 for group in groups)


def test_without_labels_there_is_no_confidence(table):
    run = dren.train(table[0])
    assert set(run.label) == {""} and np.isnan(run.confidence).all()
    assert_same(run.model.predict(table[0]), run)


def test_errors_are_the_commands(command, model, run_folder, photos, tmp_path):
    (tmp_path / "bad.png").write_text("<html>")
    for call, arguments in [
        (lambda: dren.train(photos, dim=0), ["train", photos, "--out", tmp_path / "run", "--dim=0"]),
        (lambda: dren.train(photos, colour=1), ["train", photos, "--out", tmp_path / "run", "--colour=1"]),
        (
            lambda: dren.train(photos, out=run_folder, weights="random"),
            ["train", photos, "--out", run_folder, "--weights=random"],
        ),
        (lambda: dren.Model.load(tmp_path), ["embed", tmp_path, photos]),
        (lambda: model.predict(tmp_path / "bad.png"), ["embed", run_folder, tmp_path / "bad.png"]),
    ]:
        with pytest.raises(ValueError) as error:
            call()
        assert command(*arguments).stderr.endswith(f"dren: {error.value}\n")


def test_bad_tables_are_refused(table):
    X, y = table
    for data, labels, cause in [
        (X, y[1:], "360 samples, but 359 labels"),
        (X, np.eye(3)[y], "one value for each"),
        (np.column_stack([X, y]), y, "column 7 .* the label again"),
        (np.where(X[4, 2] == X, np.nan, X), y, "row 5, column 3 .* NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            dren.train(data, labels)


def test_skipped_files_leave_the_others_their_paths(model, files):
    found = model.predict([files[0], "missing.png", files[1]], skip_bad=True, features=True, probabilities=True)
    assert found.path.tolist() == [str(files[0]), str(files[1])]
    assert found.features.shape == (2, 512)
    np.testing.assert_array_equal(found.probabilities.max(axis=1), found.confidence)


def test_a_model_pickles_with_its_precision(run_folder, files):
    exact = dren.Model.load(run_folder, precision="exact")
    image = Image.open(files[0]).rotate(10)
    assert_same(pickle.loads(pickle.dumps(exact)).predict(image), exact.predict(image))


def test_a_run_of_the_first_release_opens():
    kept = Path(__file__).parents[1] / "method/kept"
    run = dren.Run.load(kept / "table-anchored-1")
    found = run.model.predict(kept / "table.csv")
    assert run.unknown is None and found.unknown is None
    np.testing.assert_array_equal(found.label, run.label)


def test_a_notebook_gets_the_report_in_a_frame(run_folder):
    shown = dren.Run.load(run_folder)._repr_html_()
    assert shown.count("<") == 2
    assert html.unescape(shown.split('"')[1]) == (run_folder / "report.html").read_text()
