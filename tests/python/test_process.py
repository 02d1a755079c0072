"""Living in someone else's process: other libraries, threads, forks and signals."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

# Each library uses its threads as soon as it is imported. The last line prints a digest of dren's map.
USES = {
    "numpy": "import numpy; numpy.ones((300, 300)) @ numpy.ones((300, 300))",
    "sklearn": "from sklearn.cluster import KMeans; KMeans(3).fit([[i] for i in range(5000)])",
    "torch": "import torch; torch.ones(1 << 20).exp().sum()",
    "dren": "import dren",
}
FIT = """
def fit(rows=600):
    import dren, hashlib, numpy
    X = numpy.random.default_rng(0).normal(size=(rows, 40))
    return hashlib.sha1(dren.DREN(epochs=5).fit_transform(X, X[:, 0] > 0)).hexdigest()
"""
IN_A_FORK = """
import multiprocessing
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        print(pool.apply_async(fit).get(60))
    except RuntimeError as error:
        print(error)
"""


def output_of(*lines):
    done = subprocess.run([sys.executable, "-c", "\n".join([FIT, *lines])], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def digest():
    return output_of("print(fit())")


@pytest.mark.parametrize("first", USES)
def test_any_library_may_come_first(first, digest):
    uses = [USES[first], *USES.values()]
    assert output_of(*uses, "print(fit())", *uses) == digest


@pytest.mark.parametrize("before", ["fit()", USES["torch"], USES["sklearn"]], ids=["dren", "torch", "sklearn"])
def test_a_forked_worker_works_whoever_has_used_openmp(before, digest):
    assert output_of(before, IN_A_FORK) == digest


def test_a_fork_in_the_middle_of_a_call_says_why_it_cannot_work():
    # A note is written from inside the call.
    forking = f"""
import dren, numpy, sys
class Forking:
    def write(self, text):
        sys.stderr = sys.__stderr__
        exec({IN_A_FORK!r}, globals())
    def flush(self): pass
sys.stderr = Forking()
dren.DREN(verbose=True).fit(numpy.random.default_rng(0).normal(size=(50, 4)))
"""
    assert "forked while" in output_of(forking)


def test_ctrl_c_stops_a_long_call_that_shows_progress_and_lets_other_threads_run(digest):
    # Training would take hours, and only another Python thread can stop it, once it has seen the progress.
    interrupting = """
import dren, io, numpy, os, signal, sys, threading, time
sys.stderr = io.StringIO()
def interrupt():
    while "Drawing the map: " not in sys.stderr.getvalue():
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt).start()
try:
    dren.DREN(epochs=100000).fit(numpy.random.default_rng(0).normal(size=(50000, 8)))
except KeyboardInterrupt:
    print(fit())
"""
    assert output_of(interrupting) == digest


def test_threads_share_a_model(model, files):
    expected = model.predict(files).z
    with ThreadPoolExecutor(4) as threads:
        found = [one.z for one in threads.map(model.predict, itertools.chain(files, files))]
    np.testing.assert_array_equal(np.concatenate(found), np.concatenate([expected, expected]))
