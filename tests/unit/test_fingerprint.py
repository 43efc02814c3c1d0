"""A variable is called the same only if all of its state was compared, and a look at it is no difference."""

import array
import collections
import contextlib
import functools
import itertools
import pickle
import random
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib.figure
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.interpolate
import scipy.stats
import statsmodels.api as sm
import xarray as xr
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from turnwise._rerun.fingerprint import Likeness, fingerprint
from turnwise._rerun.rerun import Report

from .test_digest import KINDS

X = np.arange(6.0).reshape(-1, 1)


def likeness(one, other, rewritten=()):
    return fingerprint(one, rewritten).likeness(fingerprint(other, rewritten))


def frame():
    return pd.DataFrame({"key": list("aab"), "u": [1, 2, 3], "v": [4, 5, 6]})


def advanced(iterator, steps):
    list(itertools.islice(iterator, steps))
    return iterator


def defined(source, name="f"):
    exec(source, namespace := {"__name__": "__main__"})
    return namespace[name]


class Basket:
    def __init__(self, price, *, note=""):
        self.price, self.note = price, note

    def __getstate__(self):
        return {"price": self.price}

    @functools.cached_property
    def total(self):
        return self.price


def repriced(price):
    (basket := Basket(price)).total  # noqa: B018 - it fills the cache
    basket.price = 0
    return basket


# Each with a look at it.
HIDDEN = {
    "random": (random.Random, repr),
    "its method": (lambda x: random.Random(x).random, repr),
    "generator": (np.random.default_rng, repr),
    "interpolator": (lambda x: scipy.interpolate.RegularGridInterpolator([[0, 1]], [0, x]), lambda it: it([0.5])),
    "spline": (lambda x: scipy.interpolate.CubicSpline([0, 1, 2], [0, x, 0]), lambda it: it(0.5)),
    "distribution": (scipy.stats.gamma, lambda it: (it.ppf(0.5), it.mean(), it.rvs())),
    "model": (
        lambda x: make_pipeline(StandardScaler(), KNeighborsRegressor(2)).fit(X, x * X[:, 0]),
        lambda it: it.predict(X),
    ),
    "regression": (
        lambda x: sm.OLS([1, 2, 2, 5, 4, 6], X).fit(cov_type="HAC", cov_kwds={"maxlags": x}),
        lambda it: it.bse,
    ),
    "default": (lambda x: collections.defaultdict([int, list][x - 1]), repr),
    "longest": (lambda x: collections.deque(maxlen=x), repr),
    "type code": (lambda x: array.array("bi"[x - 1], [1]), repr),
    "iterator": (lambda x: advanced(iter([1, 2, 3]), x), repr),
    "groupby": (lambda x: frame().groupby("key")[["uv"[x - 1]]], lambda it: (it.sum(), it.groups)),
    "partial": (lambda x: functools.partial(max, x), vars),
    "rolling": (lambda x: frame().u.rolling(x), lambda it: it.sum()),
    "frequency": (lambda x: pd.DatetimeIndex(["2024-01-01"], freq="Dh"[x - 1]), repr),
    "graph": (lambda x: nx.path_graph(x), lambda it: (it.degree, it.adj, nx.density(it))),
    "labelled": (lambda x: xr.DataArray([1], coords={"a": [x]}), lambda it: it.sel(a=it.a[0])),
    "password": (lambda x: {"password": f"hunter{x}hunter"}, repr),
    "not pickled": (lambda x: Basket(1, note=str(x)), repr),
    "stale cache": (repriced, repr),
    "no source": (lambda x: defined(f"def f(a): return a + {x}"), repr),
    "keyword": (lambda x: defined(f"def f(a): return g(k{x}=a)"), repr),
    "indent": (lambda x: defined(f"def f(a):\n if a:\n  g()\n{' ' * x}h()\n return a"), repr),
    "field": (lambda x: defined(f"class A:\n a: {['int', 'str'][x - 1]}", "A"), repr),
}


@pytest.mark.parametrize(("make", "look"), HIDDEN.values(), ids=HIDDEN)
def test_hidden_state_differs_and_a_look_does_not(make, look):
    assert likeness(make(1), make(1)) is Likeness.SAME
    assert likeness(make(1), make(2)) in (Likeness.DIFFERS, Likeness.DIFFERS_IN_PRIVATE)
    before = fingerprint(used := make(1))
    look(used)
    assert before.likeness(fingerprint(used)) in (Likeness.SAME, Likeness.UNSURE)


def test_what_a_digest_tells_apart_differs():
    assert [name for name, make in KINDS.items() if likeness(make(1), make(2)) is not Likeness.DIFFERS] == []


def test_what_cannot_be_compared_in_full_is_never_the_same():
    (looked_at := Basket(1)).total  # noqa: B018 - it fills the cache
    assert likeness(looked_at, Basket(1)) is Likeness.UNSURE
    assert likeness(frame().style, frame().style.highlight_max()) is Likeness.UNSURE
    assert likeness([matplotlib.figure.Figure()], [matplotlib.figure.Figure()]) is Likeness.UNSURE
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        assert likeness(database, database) is Likeness.UNSURE
    with ThreadPoolExecutor(1) as used:
        used.submit(int)
    assert likeness(used, ThreadPoolExecutor(1)) is Likeness.UNSURE


def test_a_function_counts_by_what_it_runs_unless_it_was_rewritten():
    in_a_cell = defined("def f(a):\n    return os.getcwd(a) if a else 0")
    in_a_script = defined("import os\n\ndef f(a):  # the folder\n    return os.getcwd(a) if a else 0")
    assert likeness(in_a_cell, in_a_script) is Likeness.SAME
    assert likeness([in_a_cell], [defined("def f(a): pass")], rewritten=["f"]) is Likeness.UNSURE


def test_a_librarys_own_generator_is_no_part_of_a_variable():
    code = (
        "import pickle, random, sys; from turnwise._rerun.fingerprint import fingerprint;"
        "sys.stdout.buffer.write(pickle.dumps(fingerprint([random.shuffle, {'a', 'b', 'c'}, float('nan')])))"
    )
    there = pickle.loads(subprocess.check_output([sys.executable, "-c", code], env={"PYTHONHASHSEED": "7"}))
    assert there.likeness(fingerprint([random.shuffle, {"a", "b", "c"}, float("nan")])) is Likeness.SAME


def test_private_state_that_varies_by_itself_is_not_a_difference():
    class Job:
        __module__ = "queue"

        def __init__(self, id):
            self._id = id

    report, (one, two, three) = Report(None), (fingerprint(Job(it)) for it in range(3))
    assert report.list_for(one, two, two) is report.different
    assert report.list_for(one, two, three) is report.unread
