import pickle

import dren
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

EXPECTED_FAILURES = {
    "check_estimators_empty_data_messages": "An array with no columns is refused in the command line's words.",
    "check_supervised_y_no_nan": "A label of NaN marks a sample as unlabelled, as it does in a list.",
}


@parametrize_with_checks([dren.DREN(epochs=30)], expected_failed_checks=lambda _: EXPECTED_FAILURES, xfail_strict=True)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_its_numbers_are_those_of_train(table):
    X, y = table
    run = dren.train(X, y, test_fraction=0, dim=3, seed=4)
    estimator = dren.DREN(n_components=3, random_state=4)
    np.testing.assert_array_equal(estimator.fit_transform(X, y), run.z)
    np.testing.assert_array_equal(estimator.predict_proba(X).max(axis=1), run.confidence)
    np.testing.assert_array_equal(estimator.transform(X + 0.1), run.model.predict(X + 0.1).z)


def test_settings_are_parameters_in_a_pipeline(table):
    pipeline = make_pipeline(StandardScaler(), dren.DREN(lambda_=0.4, epochs=20), KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"dren__perplexity": [5, 20]}, cv=2).fit(*table)
    assert search.best_score_ > 0.9
    settings = pickle.loads(pickle.dumps(search)).best_estimator_["dren"].model_.settings
    assert (settings["lambda"], settings["perplexity"]) == ("0.4", str(search.best_params_["dren__perplexity"]))
    assert not hasattr(clone(search.best_estimator_)["dren"], "model_")


def test_a_frames_columns_go_by_their_names(table):
    X, y = table
    frame = pd.DataFrame(X, columns=["label", "id", "größe", "d", "e", "f"], index=np.arange(len(y)) + 7)
    estimator = dren.DREN().set_output(transform="pandas").fit(frame, y)
    assert estimator.feature_names_in_.tolist() == frame.columns.tolist()
    placed = estimator.transform(frame[frame.columns[::-1]])
    pd.testing.assert_frame_equal(placed, pd.DataFrame(estimator.embedding_, frame.index, ["z1", "z2"]))
    with pytest.raises(ValueError, match="lacks: größe"):
        estimator.transform(frame.drop(columns="größe"))


@pytest.mark.parametrize("names", [[10, 9, 100], ["b10", "b9", "a"], [2.0, 0.0, 1.0]])
def test_classes_keep_their_type_and_are_sorted(table, names):
    X, y = table
    labels = np.array(names)[y]
    estimator = dren.DREN().fit(X, labels)
    np.testing.assert_array_equal(estimator.classes_, np.unique(labels), strict=True)
    np.testing.assert_array_equal(estimator.classes_[estimator.predict_proba(X).argmax(axis=1)], estimator.predict(X))
    assert estimator.score(X, labels) > 0.9


def test_labels_may_be_partly_or_wholly_absent(table):
    X, y = table
    estimator = dren.DREN().fit(X, np.where(np.arange(len(y)) < 60, y, -1))
    assert estimator.classes_.tolist() == [0, 1, 2]
    assert estimator.fit_transform(X).shape == (len(y), 2)
    with pytest.raises(ValueError, match="without labels"):
        estimator.predict(X)


def test_it_takes_images(files, quick):
    labels = np.array([file.parent.name for file in files])
    assert dren.DREN(**quick).fit(files[::2], labels[::2]).score(files[1::2], labels[1::2]) > 0.9
