"""Replay and undo hold for any kind of object: four properties, over a table of kinds from real libraries."""

import pytest

from support.variables import Variables
from turnwise._namespace.describe import describe
from turnwise._record.changes import variables
from turnwise._record.facts.variables import of_value

pytestmark = pytest.mark.filterwarnings("ignore")
SET_UP = """
import array, collections, configparser, dataclasses, datetime, decimal, enum, fractions, functools, io, itertools
import pathlib, random, re, sqlite3, types
import duckdb, matplotlib.figure, networkx as nx, numpy as np, pandas as pd, PIL.Image, polars as pl, pyarrow as pa
import pydantic, scipy.interpolate, scipy.sparse as sp, scipy.spatial, scipy.stats, statsmodels.api as sm, xarray as xr
from sklearn import base, cluster, ensemble, linear_model, neighbors, pipeline, preprocessing, tree
from sklearn.feature_extraction import text

X, y, n = np.arange(60.0).reshape(30, 2) ** 0.5, np.arange(30) % 3, np.arange(2000.0)
def frame(): return pd.DataFrame({"k": np.arange(2000) % 3, "v": n, "s": n.astype(str)})

@dataclasses.dataclass
class Settings:
    rate: float
    tags: list

@dataclasses.dataclass(slots=True)
class Point:
    x: int

class Report:
    limits = [1, 2]
    def __init__(self): self._rows = [1]
    @functools.cached_property
    def total(self): return sum(self._rows)

class Order(pydantic.BaseModel):
    lines: list[int]

class Centre(base.BaseEstimator):
    def fit(self, X): self._centre = X.mean(axis=0); return self

class Label(str):
    def __init__(self, text): self.notes = []

Pair = collections.namedtuple("Pair", "left right")
"""
# What makes `x`, what changes it, and what only looks at it. A change is in the middle, which no description shows.
KINDS = {
    "pandas frame": ("frame()", "x.loc[999, 'v'] = -1", "x.describe(); x.loc[5]; x.values; x.take([1])"),
    "pandas attrs": ("frame()", "x.attrs['unit'] = 'm'", "x.attrs.get('unit')"),
    "pandas text": ("frame().s", "x[999] = 'other'", "x.str.len(); x.is_unique"),
    "pandas objects": ("pd.Series([[i] for i in range(999)])", "x[500].append(1)", "x.map(len)"),
    "pandas categories": ("frame().k.astype('category')", "x[999] = 1", "x.value_counts(); x.cat.codes"),
    "pandas nullable": ("frame().k.astype('Int64')", "x[999] = None", "x.sum(); x.isna()"),
    "pandas times": ("pd.to_datetime(frame().v, utc=True)", "x[999] = None", "x.dt.year; x.max()"),
    "pandas on Arrow": ("frame().convert_dtypes(dtype_backend='pyarrow')", "x.loc[999, 'v'] = 5", "x.v.sum()"),
    "pandas levels": ("frame().set_index(['k', 's'])", "x.sort_index(inplace=True)", "x.loc[1]; x.index.is_unique"),
    "pandas sparse": ("frame()[['k']].astype('Sparse[int]')", "x['k'] = x.k[::-1].values", "x.sum()"),
    "pandas index": ("pd.Index(n)", "x.name = 'row'", "x.get_loc(5.0); x.is_monotonic_increasing"),
    "pandas array": ("pd.array(list(range(999)))", "x[500] = None", "x.isna(); x.sum()"),
    "pandas categorical": ("pd.Categorical(y.tolist() * 99)", "x[1500] = 2", "x.value_counts()"),
    "pandas groupby": ("frame().groupby('k')", "x.obj.loc[999, 'v'] = -1", "x.v.mean(); x.groups; x.size(); list(x)"),
    "pandas rolling": ("frame().v.rolling(3)", "x.obj[999] = -1", "x.mean()"),
    "pandas styler": ("frame().head(3).style", "x.set_caption('Sales')", "x.to_html()"),
    "polars frame": ("pl.DataFrame({'v': n})", "x[999, 'v'] = -1", "x.describe(); x.to_numpy()"),
    "polars series": ("pl.Series('s', n.astype(str))", "x.scatter(999, 'other')", "x.n_unique()"),
    "polars query": ("pl.LazyFrame({'v': n})", "x = x.with_columns(w=1)", "x.collect()"),
    "Arrow table": ("pa.table({'v': n})", "x = pa.table({'v': np.where(n == 999, 0, n)})", "x.to_pandas()"),
    "Arrow column": ("pa.chunked_array([n[:5], n[5:]])", "x = pa.chunked_array([n * (n != 999)])", "x.to_numpy()"),
    "Arrow batch": ("pa.record_batch({'s': frame().s})", "x = x.take([*range(999), *range(998, 1999)])", "x[0]"),
    "numpy array": ("n.copy()", "x[999] = -1", "x.std(); np.sort(x)"),
    "numpy by columns": ("np.asfortranarray(n.reshape(40, 50))", "x[20, 20] = -1", "x.T @ x"),
    "numpy view": ("n.copy()[::2]", "x[500] = -1", "x.sum()"),
    "numpy records": ("np.zeros(999, 'i1,f8').view(np.recarray)", "x.f1[500] = 1", "x.f1.sum()"),
    "numpy masked": ("np.ma.array(n, copy=True)", "x[999] = np.ma.masked", "x.mean(); repr(x); x.filled()"),
    "numpy matrix": ("np.matrix(n.reshape(40, 50))", "x[20, 20] = -1", "x[0]; x * x.T"),
    "numpy memmap": ("np.memmap(folder / 'x', 'f8', 'w+', shape=999)", "x[500] = 1", "x.sum(); x.flush()"),
    "numpy times": ("n.astype('M8[s]')", "x[999] = 'NaT'", "x.max()"),
    "numpy generator": ("np.random.default_rng(1)", "x.random()", "x.bit_generator.state"),
    "numpy random state": ("np.random.RandomState(1)", "x.rand()", "x.get_state()"),
    "numpy polynomial": ("np.polynomial.Polynomial(n)", "x.coef[999] = 0", "x(0.5); x.deriv()"),
    "scipy rows": ("sp.csr_array(np.eye(99))", "x[50, 50] = 2", "x.sum(); x @ x; x.has_sorted_indices"),
    "scipy unsorted": (
        "sp.csr_matrix(([1.0, 2, 3], [2, 0, 0], [0, 3]))",
        "x.data[0] = 9",
        "x.max(); x.sum_duplicates()",
    ),
    "scipy coordinates": ("sp.coo_array(np.eye(99))", "x.data[50] = 2", "x.tocsr(); x.toarray()"),
    "scipy lists": ("sp.lil_array((99, 99))", "x[50, 50] = 2", "x.tocsr(); x[50, 50]"),
    "scipy keys": ("sp.dok_array((99, 99))", "x[50, 50] = 2", "x.tocsr(); x[50, 50]"),
    "scipy spline": ("scipy.interpolate.CubicSpline(n, n**2)", "x.c[0, 999] = 5", "x(3.5)"),
    "scipy distribution": ("scipy.stats.norm(loc=1)", "x.kwds['loc'] = 2", "x.cdf(0); x.mean()"),
    "xarray array": ("xr.DataArray(n.copy(), {'t': n})", "x[999] = -1", "x.sel(t=5); x.mean(); x.indexes"),
    "xarray coordinates": ("xr.DataArray(n, {'t': n})", "x['t'] = n * (n != 999)", "x.t; x.loc[5]"),
    "xarray dataset": ("xr.Dataset({'v': ('t', n.copy())})", "x.v[999] = -1", "x.mean(); x.v; repr(x)"),
    "sklearn unfitted": ("linear_model.Ridge()", "x.fit(X, y)", "x.get_params(); repr(x)"),
    "sklearn linear": ("linear_model.LogisticRegression().fit(X, y)", "x.fit(X, y[::-1])", "x.predict(X)"),
    "sklearn scaler": ("preprocessing.StandardScaler().fit(X)", "x.partial_fit(X * 2)", "x.transform(X)"),
    "sklearn tree": ("tree.DecisionTreeClassifier(random_state=0).fit(X, y)", "x.fit(X, y[::-1])", "x.predict(X)"),
    "sklearn forest": (
        "ensemble.RandomForestRegressor(3, random_state=0).fit(X, y)",
        "x.set_params(warm_start=True, n_estimators=4).fit(X, y)",
        "x.predict(X); x.feature_importances_",
    ),
    "sklearn pipeline": (
        "pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()).fit(X, y)",
        "x.fit(X * 2, y)",
        "x.predict(X); x[0]; x.score(X, y)",
    ),
    "sklearn clusters": ("cluster.KMeans(2, random_state=0).fit(X)", "x.fit(X * 2)", "x.predict(X)"),
    "sklearn words": ("text.TfidfVectorizer().fit(['aa bb'])", "x.fit(['aa cc'])", "x.transform(['aa'])"),
    "statsmodels fit": ("sm.OLS(y, X).fit()", "x.params[0] = 5", "x.summary(); x.predict(); x.rsquared"),
    "statsmodels model": ("sm.OLS(y * 1.0, X.copy())", "x.exog[15] = 0", "x.predict([1, 1])"),
    "networkx graph": ("nx.path_graph(999)", "x[500][501]['w'] = 2", "x.nodes; x.degree[5]; nx.shortest_path(x, 0, 9)"),
    "networkx multigraph": ("nx.MultiDiGraph([(1, 2)])", "x.add_edge(1, 2)", "list(x.edges); x.pred"),
    "Pillow image": (
        "PIL.Image.new('RGB', (9, 9))",
        "x.putpixel((4, 4), (1, 0, 0))",
        "x.getpixel((0, 0)); x.rotate(9)",
    ),
    "matplotlib axes": ("matplotlib.figure.Figure().subplots()", "x.plot([1, 3])", "x.figure.savefig(io.BytesIO())"),
    "DuckDB connection": ("duckdb.connect()", "x.execute('create table t (a int)')", "x.sql('select 1').fetchall()"),
    "DuckDB relation": ("duckdb.sql('select 1 a')", "x = x.project('a, a b')", "x.fetchall()"),
    "sqlite connection": ("sqlite3.connect('')", "x.execute('create table t (a)')", "x.execute('select 1')"),
    "dict with a connection": ("{'db': sqlite3.connect(''), 'n': n.copy()}", "x['n'][999] = 0", "len(x)"),
    "list of dicts": ("[{'i': i} for i in range(30_000)]", "x[15_000]['i'] = 0", "sum(it['i'] for it in x)"),
    "set": ("set(n.astype(str).tolist())", "x.remove('999.0'); x.add('999.5')", "sorted(x)"),
    "deque": ("collections.deque(range(999))", "x[500] = 0", "sum(x)"),
    "counter": ("collections.Counter(range(999))", "x[500] += 1", "x.most_common(); x[-1]"),
    "chain map": ("collections.ChainMap({}, dict.fromkeys(range(999)))", "x.maps[1][500] = 1", "x[5]"),
    "user list": ("collections.UserList(range(999))", "x[500] = 0", "x[:5]"),
    "named tuple": ("Pair(list(range(999)), 1)", "x.left[500] = 0", "x._asdict()"),
    "namespace": ("types.SimpleNamespace(rows=list(range(999)))", "x.rows[500] = 0", "repr(x)"),
    "bytearray": ("bytearray(9999)", "x[5000] = 1", "bytes(x)"),
    "packed array": ("array.array('d', n)", "x[999] = 0", "sum(x)"),
    "memoryview": ("memoryview(bytearray(9999))", "x[5000] = 1", "x.tobytes()"),
    "bytes in a stream": ("io.BytesIO(bytes(999))", "x.write(b'a')", "x.getvalue()"),
    "random": ("random.Random(1)", "x.random()", "x.getstate()"),
    "list iterator": ("iter([1, 2, 3])", "next(x)", "x.__length_hint__()"),
    "dates and decimals": (
        "[(datetime.date(2000, 1, 1), decimal.Decimal(i), pathlib.Path('a')) for i in range(99)]",
        "x[50] = x[49]",
        "[str(it[2]) for it in x]",
    ),
    "config parser": ("configparser.ConfigParser({'a': '1'})", "x['DEFAULT']['a'] = '2'", "x.get('DEFAULT', 'a')"),
    "partial": ("functools.partial(max, list(range(999)))", "x.args[0][500] = 0", "x()"),
    "own dataclass": ("Settings(0.5, list(range(999)))", "x.tags[500] = 0", "dataclasses.asdict(x)"),
    "own slots": ("[Point(i) for i in range(999)]", "x[500].x = 0", "repr(x)"),
    "own private state": ("Report()", "x._rows.append(2)", "x.total"),
    "own class attribute": ("Report()", "type(x).limits.append(3)", "x.limits"),
    "own pydantic model": ("Order(lines=range(999))", "x.lines[500] = 0", "x.model_dump()"),
    "pandas intervals": ("pd.cut(n, 9)", "x[999] = x[0]", "x.value_counts(); x.categories.mid"),
    "pandas resampler": (
        "pd.Series(n.copy(), pd.date_range('2020', periods=2000)).resample('W')",
        "x.obj.iloc[999] = -1",
        "x.mean()",
    ),
    "sklearn encoder": (
        "preprocessing.OneHotEncoder().fit(y[:, None])",
        "x.fit(y[:, None] + 1)",
        "x.transform([[1]]) if 1 in x.categories_[0] else 0",
    ),
    "sklearn boosting": (
        "ensemble.HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=2).fit(X, y)",
        "x.set_params(max_iter=3).fit(X, y)",
        "x.predict(X)",
    ),
    "sklearn neighbours": ("neighbors.KNeighborsClassifier(2).fit(X, y)", "x.fit(X[1:], y[1:])", "x.predict(X)"),
    "scipy density": ("scipy.stats.gaussian_kde(n)", "x.set_bandwidth(0.5)", "x(5.0)"),
    "scipy tree": ("scipy.spatial.KDTree(X.copy())", "x.data[15] = 0", "x.query([1, 1])"),
    "xarray tree": ("xr.DataTree(xr.Dataset({'v': ('t', n.copy())}))", "x['v'][999] = -1", "x.mean(); x.groups"),
    "text in a stream": ("io.StringIO('a' * 999)", "x.write('b')", "x.getvalue()"),
    "ordered dict": ("collections.OrderedDict.fromkeys(range(999))", "x.move_to_end(500)", "list(reversed(x))"),
    "own text with attributes": ("Label('a')", "x.notes.append(1)", "x.upper()"),
    "own estimator": ("Centre().fit(X)", "x.fit(X * 2)", "x.get_params(); repr(x)"),
}
# These stand for something outside Python, so a change is named and not restored.
OUTSIDE = ("DuckDB connection", "sqlite connection")
# A look writes to these in a way that cannot be told from later work, so the user is asked.
REWRITTEN = ("matplotlib axes", "statsmodels fit")


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def new(kind, folder):
    def make():
        (it := Variables(SET_UP)).namespace["folder"] = folder
        it.user(f"x = {KINDS[kind][0]}")
        return it

    return make


def fact(it):
    return of_value("variable", "x", it["x"], describe("x", it["x"])).digest


def test_a_change_is_stale_and_a_look_is_not(kind, new):
    recorded, (_, change, look) = fact(new()), KINDS[kind]
    (it := new()).user(look)
    assert fact(it) == recorded
    it.user(change)
    assert fact(it) != recorded


def test_a_change_is_restored_or_named(kind, new):
    it, (_, change, look) = new(), KINDS[kind]
    before, same = fact(it), id(it["x"])
    said = it.claude(change) + variables.unchecked(it.changes)
    it.user(look)  # which is no later work, and may fill a cache from the changed value
    plan = it.undo()
    assert [line.partition(":")[0] for line in said] == ["x"]
    assert (plan.cannot, plan.unchecked) == ([], [])
    assert plan.overwrites == [] or kind in REWRITTEN
    assert plan.left_alone == ["x"] if kind in OUTSIDE else (fact(it), id(it["x"])) == (before, same)


def test_a_read_is_not_reported(kind, new):
    assert (it := new()).claude(KINDS[kind][2]) == []
    assert it.undo().cannot == []
