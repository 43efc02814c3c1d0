"""Watching and restoring variables, with no kernel. A restore is judged by a second, untouched namespace."""

import gc
import subprocess
import sys
import tracemalloc
import types
import weakref
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import layouts, machine
from support.variables import Variables
from turnwise._namespace import libraries
from turnwise._record.changes import variables
from turnwise._record.changes.changes import Changes
from turnwise._record.changes.plan import UndoPlan
from turnwise._record.values import disk, room
from turnwise._record.values.digest import digest

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")
SET_UP = """
import array, collections, dataclasses, functools, types
import numpy as np, pandas as pd, polars as pl, pydantic

df = pd.DataFrame({"a": [1.0, None, 3.0], "s": ["x", "y", "z"], "i": pd.array([1, 2, None], "Int64")})
df["c"], df["t"] = pd.Categorical(["u", "v", "u"]), pd.to_datetime(["2020", "2021", "2022"], utc=True)
alias, frames, series = df, {"sales": df}, pd.Series([3, 1, 2], name="n")
tagged = pd.DataFrame({"tags": [["a"], ["b"]]})
polar, column = pl.DataFrame({"a": [1, 2, 3], "s": ["x", None, "z"]}), pl.Series("n", [3, 1, 2])
grid = np.arange(6.0).reshape(2, 3)
view, masked, words = grid[:, 1], np.ma.array([1, 2], mask=[0, 1]), np.array(["a", "b" * 40], "T")
wrapped = pd.DataFrame(grid, copy=False)
items, nested, members = [3, 1, 2], {"k": [1, {"deep": (1, [2])}]}, {1, 2}
counts, ordered, queue = collections.Counter("aab"), collections.OrderedDict(a=1, b=2), collections.deque([1], 2)
groups, raw, packed, n = collections.defaultdict(list), bytearray(b"ab"), array.array("i", [1]), 1
add, bound, space = items.append, functools.partial(list.append, items), types.SimpleNamespace(rows=[1])

@dataclasses.dataclass(slots=True)
class Point:
    x: int

class Store:
    shared = []
    def __init__(self): self.rows = []
    def put(self): self.rows.append(1); items.clear()

class Order(pydantic.BaseModel):
    lines: list[int] = []
    note: str = ""

def clean(): helper()
def helper(): df.dropna(inplace=True)
@functools.cache
def cached(): items.pop()
def counter():
    count = 0
    def step():
        nonlocal count
        count += 1
        return count
    return step

point, store, order, step = Point(1), Store(), Order(lines=[1]), counter()
"""
SEEN = """[
    *[
        (it.to_csv(), str(it.dtypes), list(it.index.names), str(it.attrs))
        for it in (df, alias, frames["sales"], series, tagged, wrapped)
    ],
    alias is df, frames["sales"] is df, series.name, polar.to_dicts(), (column.name, column.to_list()),
    *map(repr, [grid, view, masked, words, items, nested, sorted(members), counts, ordered, queue, groups, raw]),
    *map(repr, [packed, n, space, point, vars(store), Store.shared, order, order.model_fields_set]),
    step.__closure__[0].cell_contents,
    sorted(name for name in globals() if not name.startswith("__")),
]"""
CHANGES = {
    "df.dropna(inplace=True)": "df: 3 → 1 rows",
    "df = df.head(2)": "df: 3 → 2 rows",
    "df['b'] = 1": "df: 5 → 6 columns",
    "df.loc[0, 'a'] = 9": "df: changed",
    "df.loc[0, ['s', 'i', 'c']] = ['w', 5, 'v']": "df: changed",
    "df['a'].array[0] = 9": "df: changed",
    "df['i'].values[0] = 9": "df: changed",
    "df.index.name = 'row'": "df: changed",
    "df.columns = list('vwxyz')": "df: changed",
    "df.attrs['unit'] = 'm'": "df: changed",
    "alias.drop(index=0, inplace=True)": "alias: 3 → 2 rows",
    "frames['sales'].iloc[0, 0] = 7": "frames: changed",
    "clean()": "df: 3 → 1 rows",
    "globals()['d' + 'f'].pop('a')": "df: 5 → 4 columns",
    "series.sort_values(inplace=True); series.name = 'm'": "series: changed",
    "tagged.tags[0].append('c')": "tagged: changed",
    "polar[0, 'a'] = 9": "polar: changed",
    "polar.extend(polar.clone()); polar.drop_in_place('s')": "polar: 3 → 6 rows, 2 → 1 columns",
    "column.sort(in_place=True)": "column: changed",
    "grid *= 2": "grid: changed",
    "view[0] = -1": "view: changed",
    "view.base[0] = -1": "view: changed",
    "grid.shape = (3, 2)": "grid: 2×3 → 3×2 items",
    "masked[0] = np.ma.masked": "masked: changed",
    "words[1] = 'c' * 40": "words: changed",
    "items.sort()": "items: changed",
    "add(4)": "add: changed",
    "bound(4)": "bound: changed",
    "cached()": "items: 3 → 2 items",
    "nested['k'][1]['deep'][1].append(3)": "nested: changed",
    "members.add(3); counts.update('c'); ordered.move_to_end('a')": "counts: 2 → 3 items",
    "queue.extend([2, 3]); groups['k']; raw[0] = 0; packed.append(2)": "groups: 0 → 1 items",
    "space.rows.append(2); point.x = 2; order.note = 'n'; order.lines.clear()": "point: changed",
    "store.put(); Store.shared.append(1)": "items: 3 → 0 items",
    "step()": "step: changed",
    "words.size; del words": "words: deleted",
    "words = words[::-1].copy()": "words: changed",
    "n += 1": "n: 1 → 2",
    "del items": "items: deleted",
    "fresh = _hidden = [1]": "_hidden: new",
    "items.append(0); df = None; 1 / 0": "df: DataFrame → NoneType",
}


class Session(Variables):
    def __init__(self, set_up=SET_UP, *limits):
        super().__init__(set_up, *limits)

    def seen(self):
        return eval(SEEN, self.namespace)


@pytest.mark.parametrize("code", CHANGES)
def test_a_change_is_said_and_taken_back_for_every_name(code):
    session = Session()
    assert CHANGES[code] in session.claude(code)
    assert "del " in code or code.endswith("/ 0") or session.seen() != Session().seen()
    plan = session.undo()
    assert session.seen() == Session().seen()
    assert plan.cannot + plan.overwrites + plan.unchecked == []


@settings(max_examples=25)
@given(
    st.lists(
        st.lists(st.sampled_from([it for it in CHANGES if "del" not in it and "/" not in it]), max_size=3), max_size=4
    )
)
def test_any_turns_are_taken_back_one_by_one(turns):
    session, earlier = Session(), []
    for turn in turns:
        earlier.append((session.seen(), changes := []))
        session.changes = changes
        for code in turn:
            session.claude(f"try:\n    {code}\nexcept Exception:\n    pass")
    for seen, session.changes in reversed(earlier):
        session.undo()
        assert session.seen() == seen


def test_reading_changes_nothing():
    session = Session()
    reading = "df.describe(); df.groupby('c', observed=True).a.sum(); df.loc[0]; repr(df); df.values; polar.describe()"
    assert session.claude(f"{reading}; grid.sum(); sorted(items); order.model_dump(); repr(store); n = 1") == []


@pytest.mark.parametrize(
    ("claude", "user"),
    [
        ("df.dropna(inplace=True)", "df.iloc[0, 0] = 5"),
        ("df = df.head(2).copy()", "df['mine'] = 1"),
        ("view[0] = 5", "grid[1, 1] = 8"),
        ("fresh = {'k': [1]}", "fresh['k'].append(2)"),
        ("polar = polar.head(2)", "polar[0, 'a'] = 7"),
        ("df.dropna(inplace=True)", "df = df.assign(mine=1)"),
        ("df.dropna(inplace=True); del df", "alias['mine'] = 1"),
        ("step()", "step()"),
        ("n = 2", "n = 3"),
        ("del n", "n = 3"),
    ],
)
def test_a_later_change_by_the_user_is_named(claude, user):
    session = Session()
    name = session.claude(claude)[0].partition(":")[0]
    session.user("repr(alias); alias.describe(); alias.values; repr(polar)")
    variables.add_to(plan := UndoPlan(), session.changes)
    assert plan.overwrites == []
    session.user(user)
    assert session.undo().overwrites == [f"{name} has changed since, and that change will be lost"]
    assert session.seen() == Session().seen() or "grid" in user


def test_undoing_a_later_turn_does_not_pass_for_the_users_change():
    session = Session()
    session.claude("df = df.head(2).copy(); fresh = [[1]]")
    session.claude("other = fresh[0]")
    session.claude("other.append(2)")
    first, session.changes = session.changes, []
    session.claude("df.iloc[0, 0] = 4; df['z'] = 1; fresh[0].clear()")
    session.undo()
    session.changes = first
    assert session.undo().overwrites == []


def test_what_cannot_be_kept_is_named_and_never_claimed():
    session = Session("import sqlite3\ndb, pairs, idle = sqlite3.connect(''), iter({1: 2, 3: 4}), iter([1])")
    assert session.claude("db.execute('select 1'); next(pairs); idle") == ["pairs: changed"]
    assert variables.unchecked(session.changes) == ["db"]
    plan = session.undo()
    assert (plan.restores, plan.left_alone) == ([], ["db"])
    assert plan.cannot == ["what changed inside pairs, since a dict_keyiterator has no way to be set back"]


def test_what_stands_for_something_outside_python_is_never_written_to(monkeypatch):
    monkeypatch.setenv("REGION", "north")
    session = Session("from os import environ\nfrom ipywidgets import IntSlider\nslider = IntSlider()")
    session.claude("environ['REGION'] = 'south'; slider.value = 5")
    assert (session.undo().left_alone, session["environ['REGION'], slider.value"]) == (
        ["environ", "slider"],
        ("south", 5),
    )


def test_what_cannot_be_checked_is_not_blamed_on_the_user():
    session = Session("from matplotlib.figure import Figure\nold, parts = Figure(), {'a': [1], 'b': [1]}")
    changed = session.claude("import os; old.dpi; new = Figure(); parts['a'].clear()\nwith open(os.devnull) as f: pass")
    session.user("parts['b'].append(2)")
    plan = session.undo()
    assert (changed[0], plan.overwrites, plan.unchecked, plan.left_alone) == ("parts: changed", [], [], [])
    assert session.namespace["parts"] == {"a": [1], "b": [1, 2]}


@pytest.mark.parametrize(
    ("set_up", "claude", "user"),
    [
        ("x = {'db': sqlite3.connect('')}", "x['rows'] = 1", "x['mine'] = 2"),
        ("x = np.memmap(file, 'f8', 'w+', shape=9)", "x[0] = 1", "x[1] = 2"),
        ("x = Ridge()", "x.fit([[1], [2]], [1, 2])", "x.fit([[1], [2]], [2, 1])"),
        ("x = Ridge()", "x.fit([[1], [2]], [1, 2])", "x.note = 'mine'"),
        ("x = np.zeros(3)", "x += 1", "x = x * 2"),
    ],
)
def test_later_work_is_seen_in_any_object(set_up, claude, user, folder):
    imports = "import sqlite3, numpy as np\nfrom sklearn.linear_model import Ridge"
    session = Variables(f"{imports}\nfile = {str(folder / 'x')!r}\n{set_up}")
    session.claude(claude)
    assert session.plan().overwrites + session.plan().unchecked == []
    session.user(user)
    assert session.plan().overwrites == ["x has changed since, and that change will be lost"]


def test_a_model_is_restored_in_place_with_all_that_shares_its_parts():
    session = Variables(
        "from sklearn import linear_model, pipeline, preprocessing\nscaler = preprocessing.StandardScaler()\n"
        "model = pipeline.make_pipeline(scaler, linear_model.Ridge()).fit([[1], [3]], [1, 2])"
    )
    before = session["model.predict([[5]])[0]"]
    assert session.claude("model.fit([[10], [30]], [5, 1])") == ["model: changed"]
    session.undo()
    assert session["model.predict([[5]])[0], model[0] is scaler, scaler.mean_[0]"] == (before, True, 2)


@pytest.mark.parametrize("memory_mb", [100, 1], ids=["in memory", "on the disk"])
def test_a_library_that_writes_past_copy_on_write_is_taken_back(memory_mb):
    session = Variables(
        "import numpy as np, pandas as pd\nfrom sklearn.preprocessing import StandardScaler\n"
        "df = pd.DataFrame(np.arange(2.0**21).reshape(-1, 2), columns=['a', 'b'])\n"
        "derived = df.rename(columns=str.upper)",
        memory_mb,
        disk_mb=100,
    )
    assert session.claude("StandardScaler(copy=False).fit_transform(df)") == ["df: changed"]
    assert session["derived.A[1]"] != 2
    session.undo()
    assert session["df.a[1], derived.A[1], df.b.sum()"] == (2, 2, 2**40)


def test_a_restore_does_not_reach_a_frame_that_was_derived_later():
    session = Variables("import pandas as pd\ndf = pd.DataFrame({'a': [1.0, 2.0]})")
    session.claude("df.loc[0, 'a'] = 9")
    session.user("later = df.rename(columns=str.upper)")
    session.undo()
    assert session["df.a[0], later.A[0]"] == (1, 9)


@pytest.mark.parametrize("it", ["array", "named['a']", "listed[1]", "own.buffer"])
def test_an_array_can_be_resized_during_a_call_and_after_it(it):
    session = Variables(
        "import types, numpy as np\narray, named, listed = np.ones(3), {'a': np.ones(3)}, [0, np.ones(3)]\n"
        "own = types.SimpleNamespace(buffer=np.ones(3))"
    )
    session.claude("array += 1; named['b'] = own.size = 1; listed.append(1)")
    session.claude(f"{it}.resize(4000)")
    session.claude(f"{it}[0] = 7")
    session.user(f"{it}.resize(5)")
    assert len(session.undo().overwrites) == 1
    assert session[f"{it}.tolist(), array.tolist()"] == ([1, 1, 1], [1, 1, 1])


def test_an_array_with_two_names_is_put_back_as_the_same_object():
    session = Variables("import numpy as np\narray = np.ones(3); elsewhere = {'it': array}")
    session.claude("array += 1; del array")
    session.undo()
    assert session["array is elsewhere['it'], array.sum()"] == (True, 3)


def test_a_library_is_known_wherever_it_was_installed(tmp_path, monkeypatch):
    (tmp_path / "target/library-1.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "target")
    monkeypatch.setattr(libraries, "_installed", libraries._installed.__wrapped__)
    for file, is_users in (("target/library.py", False), ("built.so", False), ("own.py", True)):
        with mock.patch.dict(sys.modules, it=types.SimpleNamespace(__file__=str(tmp_path / file))):
            assert libraries.is_users("it") is is_users


def test_code_that_runs_later_is_followed(tmp_path):
    (file := tmp_path / "own.py").write_text("CACHE, N = {}, 0\ndef fill():\n    global N\n    CACHE[1] = N = 2")
    module = types.ModuleType("own")
    module.__file__ = str(file)
    exec(file.read_text(), vars(module))
    with mock.patch.dict(sys.modules, own=module):
        session = Session("import own\nfrom own import CACHE\nlog = []\nrows = (log.append(it) for it in range(3))")
        session.claude("own.fill(); next(rows)")
        session.undo()
    assert (session.namespace["CACHE"], session.namespace["log"], module.N) == ({}, [], 0)


def test_what_was_overwritten_is_listed_before_what_is_new():
    session = Session("n = 1")
    session.claude("import os; fresh = 1")
    assert session.claude("n = 2") == ["n: 1 → 2", "os: imported", "fresh: new"]


def test_what_is_over_the_budget_is_named_and_left_alone():
    session = Session(
        "import numpy as np\nbig, old, same = [np.zeros(2**18) for _ in 'abc']\nrows = list(range(2**18))", 1
    )
    code = "big += 1; old = 0; same.sum(); rows.pop(); small = 1"
    too_large = variables.too_large_to_keep(session.namespace, {}, [compile(code, "", "exec")], session.budget)
    assert sorted(too_large) == ["big", "old", "rows", "same"]
    assert session.claude(code) == [
        *("big: changed", "old: ndarray → number", "rows: 262,144 → 262,143 items", "small: new")
    ]
    plan = session.undo()
    assert plan.restores == ["small: new"]
    assert ["too large" in it for it in plan.cannot] == [True] * 3
    assert (session.namespace["big"][0], session.namespace["old"]) == (1, 0)


@pytest.mark.parametrize(
    "code", ["x *= 2", "x = x * 2", "del x", "y = x * 2; x = None", "x['b'] = 1; del x['a']", "x[0, 'a'] = 5"]
)
@pytest.mark.parametrize("make", ["np.asfortranarray", "pd.DataFrame", "pl.DataFrame", "np.ndarray.tolist"])
def test_what_does_not_fit_in_memory_is_kept_on_the_disk(make, code):
    set_up = f"import numpy as np, pandas as pd, polars as pl\nx = {make}(np.arange(2.0**18).reshape(-1, 2**9))"
    session = Variables(set_up + "\nx.columns = ['a', *map(str, range(511))]" * ("Frame" in make), 1, disk_mb=100)
    before = digest(session["x"])
    session.claude(f"try:\n    {code}\nexcept (IndexError, TypeError):\n    pass")
    assert session.budget._used <= 2**20
    assert [it for it in session.undo().cannot if not it.startswith("y")] == [] or "tolist" in make
    assert digest(session["x"]) == before or (make, code) == ("np.ndarray.tolist", "x *= 2")


def test_a_file_of_snapshots_has_no_name_and_goes_with_them(folder, monkeypatch):
    def files():
        return [it for it in Path("/proc/self/fd").iterdir() if str(folder) in str(it.resolve())]

    monkeypatch.setattr(disk, "_folder", lambda: str(folder))
    session = Variables("import numpy as np\na, b = np.zeros(2**18), np.zeros(2**18)", 1, disk_mb=3)
    session.claude("a += 1")
    assert (len(files()), list(folder.iterdir())) == (1, [])
    session.claude("b += 1")
    assert [it.partition(":")[0] for it in session.undo().cannot] == ["a"]
    assert (session["a[0], b[0]"], files()) == ((1, 0), [])


def test_with_no_memory_allowed_nothing_goes_to_the_disk_either():
    session = Variables("import numpy as np\na = np.zeros(9)", 0, disk_mb=100)
    assert session.claude("a += 1") == ["a: changed"]
    assert session.undo().restores == []


@pytest.mark.parametrize(
    ("make", "code"),
    [
        ("np.ones(N)", "x.std(); x += 1"),
        ("np.ones(N)", "del x; y = np.ones(2 * N)"),
        ("pd.DataFrame(np.ones(N), copy=False)", "y = np.ones(N); x.iloc[0, 0] = 2"),
        ("pd.DataFrame(np.ones(N), copy=False)", "x = None; y = np.ones(2 * N)"),
    ],
)
def test_code_that_fits_under_ulimit_runs_and_is_taken_back(make, code):
    script = f"""
import resource, psutil
from support.variables import Variables
session = Variables("import numpy as np, pandas as pd; N = 2**24; x = {make}; np.ones(3).std()", 2048, 2048)
limit = psutil.Process().memory_info().vms + 3 * 2**26
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
session.claude({code!r})
assert session.undo().cannot == [] and session["np.asarray(x).sum() == N"]"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=machine.ROOT / "tests")


@pytest.mark.parametrize(
    ("membership", "group", "limit", "usage", "cache"),
    [
        ("0::/pod/kernel", "pod", "memory.max", "memory.current", "inactive_file"),
        ("4:memory:/docker/1f", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_a_containers_limit_bounds_the_free_memory(folder, membership, group, limit, usage, cache):
    files = {limit: "1000\n", usage: "900\n", "memory.stat": f"anon 850\n{cache} 50\n", "kernel/memory.max": "max\n"}
    layouts.write(folder, {f"sys/fs/cgroup/{group}/{name}": text for name, text in files.items()})
    layouts.write(folder, {"proc/self/cgroup": f"1:cpu:/\n{membership}\n"})
    assert list(room._left_in_cgroups(folder)) == [150]


def test_the_oldest_snapshots_make_room():
    session = Session("import numpy as np\na, b, c = (np.zeros(2**17) for _ in 'abc')", 2.5)
    for name in "abc":
        session.claude(f"{name} += 1")
    assert [it.partition(":")[0] for it in session.undo().cannot] == ["a"]
    assert [session.namespace[name][0] for name in "abc"] == [1, 0, 0]


def test_a_frame_that_the_user_deletes_is_not_held_beyond_the_budget():
    session = Session("import numpy as np, pandas as pd\ndf = pd.DataFrame({'a': np.ones(2**21)})", 20)
    session.claude("df['b'] = 1.0")
    frame = weakref.ref(session.namespace["df"])
    session.budget.review()
    assert not session.changes[0].is_dropped
    session.user("del df")
    session.budget.review()
    gc.collect()
    assert (frame(), "too large" in session.undo().cannot[0]) == (None, True)


@pytest.mark.parametrize("library", ["pd", "pl"])
def test_a_large_frame_is_copied_at_most_once_and_shared_columns_are_free(library):
    session = Session(
        "import numpy as np, pandas as pd, polars as pl\n"
        f"df = {library}.DataFrame({{c: np.ones(2**20) for c in 'abcd'}})\nother = np.ones(2**22)",
        50,
    )
    session.claude("df.shape")
    tracemalloc.start()
    try:
        assert session.claude("df.head()") == []
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()
    if library == "pd":
        session.claude("df['e'] = 2")
        assert session.changes[0].size < 2**20
        session.claude("df.head()")
    session.user("del df")
    assert not session.budget.spares


@pytest.mark.parametrize("code", ["df.text[7].append(2)", "df.text[7][0] = 2", "spoil(df)"])
def test_one_list_among_much_text_is_taken_back(code):
    session = Session(
        "import pandas as pd\ndef spoil(frame): frame.text[7].clear()\n"
        "df = pd.DataFrame({'text': ['a'] * 7 + [[1]] + ['a'] * 2**21})"
    )
    assert session.claude(code) == ["df: changed"]
    session.undo()
    assert session.namespace["df"].text[7] == [1]


def test_a_stale_rerun_is_rolled_back():
    session = Session("items, letters = [1], (it for it in 'ab')")
    changes = Changes()
    session.changes = changes.variables
    session.claude("items.append(2); fresh = next(letters)")
    assert changes.roll_back(1, session.budget) == ["anything that changed inside letters"]
    assert (session.namespace["items"], "fresh" in session.namespace, bool(changes)) == ([1], False, False)
