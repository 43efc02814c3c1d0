"""What running a statement may do. Reading cannot tell what a call does, so only the calls listed here are trusted.

Any other may change each variable that it can reach, and whatever is `OUTSIDE` the variables.
"""

import ast
import builtins
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from types import ModuleType

from msgspec import Struct

from turnwise._namespace.libraries import is_a, is_users, library
from turnwise._record.changes.commands import is_read_only
from turnwise._record.names import ANYTHING, names_in, parse_cell, words_in
from turnwise._record.values import arrays, kinds

Column = tuple[str, str | None]  # a variable and a key
OUTSIDE = "<outside>"  # a library's own state, such as a seed, and the files

_DATA_LIBRARIES = words_in(
    "builtins collections dataclasses datetime math json re statistics pprint IPython numpy pandas polars pyarrow "
    "scipy sklearn statsmodels xarray matplotlib seaborn plotly"
)
_BUILT_IN_LOOKS = words_in(
    "abs all any bool dict dir display enumerate float format frozenset getattr hasattr help id int isinstance len "
    "list max min print range repr reversed round set sorted str sum tuple type zip"
)
_LOOKS = words_in(  # of those libraries and their values. Each gives a result or draws one, and changes nothing
    "head tail info describe glimpse summary pprint display to_string to_markdown to_dict to_list tolist to_numpy "
    "to_frame to_pandas memory_usage keys values items get copy count value_counts unique nunique duplicated isna "
    "isnull notna notnull isin between any all sum mean median std var min max quantile percentile corr cov cumsum "
    "diff shift pct_change rank abs round sqrt exp log argmin argmax idxmin idxmax nlargest nsmallest size groupby "
    "group_by resample rolling agg aggregate apply map assign query filter where select select_dtypes with_columns "
    "col lit alias sort_values sort_index set_index reset_index rename replace drop dropna drop_duplicates fillna "
    "astype cast clip merge join concat concatenate pivot pivot_table crosstab melt stack unstack transpose reshape "
    "ravel cut qcut to_datetime to_numeric date_range DataFrame Series array asarray arange linspace zeros ones "
    "format lower upper strip split contains startswith endswith dumps predict score dataclass Counter "
    "figure subplots subplot plot line bar barh hist box boxplot scatter pie imshow heatmap histplot lineplot "
    "scatterplot barplot countplot pairplot axhline axvline fill_between annotate text legend colorbar grid title "
    "suptitle xlabel ylabel xlim ylim xticks yticks set_title set_xlabel set_ylabel set_xlim set_ylim tight_layout show"
)
_CHANGE_THEIR_OWNER = words_in("add append clear discard extend insert pop remove reverse setdefault sort update")
_MAGIC_LOOKS = words_in("time timeit capture prun matplotlib load_ext who whos history pwd ls cat pinfo python py")
_MAGIC = re.compile(r"(%%?)([\w-]*)|!+")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.JoinedStr)


class CodeEffect(Struct, frozen=True, eq=False, kw_only=True):
    """Of one statement. Each set has names of variables."""

    code: str = ""  # equal for the same statement, whatever its layout
    binds: set[str] = set()  # or deletes
    replaces: set[str] = set()  # for certain, so that their earlier values no longer count
    changes: set[str] = set()  # in place
    may_change: set[str] = set()  # through a call, as `rng.random()` does
    reads: set[str] = set()
    shares: set[str] = set()  # what it binds may be these, or hold a part of them
    when_called: set[str] = set()  # what the functions that it defines use
    is_definition: bool = False  # or an import
    is_from_a_library: bool = False  # what it imports
    moves: bool = False  # to another folder, from wherever it is
    sets_column: Column | None = None  # and nothing else, as `df["b"] = df.a * 2` does
    reads_columns: set[Column] = set()  # with None for the key where it reads the whole

    @property
    def plainly_sets(self) -> set[str]:
        return self.binds | self.changes

    @property
    def only_looks(self) -> bool:
        return not (self.binds or self.changes or self.may_change)


class EffectReader:
    """The live `namespace` says what kind of thing each name is. `our_magics` change no variable."""

    def __init__(self, namespace: Mapping[str, object], our_magics: Collection[str] = ()) -> None:
        self._namespace, self._harmless_magics = namespace, {*_MAGIC_LOOKS, *our_magics}
        self._kinds = kinds.Kinds()
        self.of = functools.cache(self._of)

    def is_immutable(self, name: str) -> bool:
        return name in self._namespace and self._kinds.is_left_alone(type(self._namespace[name]))

    def _of(self, python: str) -> list[CodeEffect]:
        unknown = [CodeEffect(code=python, may_change=(words := self._own(words_in(python)) | {OUTSIDE}), reads=words)]
        if (magic := _MAGIC.match(python.lstrip())) and magic[1] == "%%" and magic[2] not in self._harmless_magics:
            return unknown
        try:
            statements = [(ast.dump(it), _flattened(it)) for it in parse_cell(python).body]
            return [self._effect(it, f"{code}{n}") for code, parts in statements for n, it in enumerate(parts)]
        except (SyntaxError, ValueError, RecursionError):
            return unknown

    def _effect(self, statement: ast.stmt, code: str) -> CodeEffect:
        names, nodes = names_in(statement), list(_evaluated(statement))
        binds = names.binds | names.deletes | ({ANYTHING} if names.imports_all else set())
        if isinstance(statement, _IMPORTS):  # a second import leaves a module as it was, so it replaces nothing
            module = getattr(statement, "module", None) or statement.names[0].name
            code, is_installed = ast.unparse(statement), not is_users(module)
            return CodeEffect(
                code=code, binds=binds, reads={OUTSIDE}, is_definition=True, is_from_a_library=is_installed
            )
        is_definition = isinstance(statement, _DEFINITIONS)
        used = {it.id for it in nodes if isinstance(it, ast.Name)} & names.reads if is_definition else names.reads
        reads, calls = self._own(used), [it for it in nodes if isinstance(it, ast.Call)]
        replaces = binds if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Delete, *_DEFINITIONS)) else set()
        may_change = {it for it in reads if self._changes_with_use(it, is_called=bool(calls))}
        if is_unknown := not all(map(self._is_known, calls)) or any(isinstance(it, ast.Await) for it in nodes):
            may_change = reads | {OUTSIDE} | ({ANYTHING} if names.is_dynamic else set())
            texts = (it.value for it in nodes if isinstance(it, ast.Constant) and isinstance(it.value, str))
            reads = may_change | (words_in(" ".join(texts)) & self._namespace.keys())  # as in a query
        if any(self._is_outside(it) for it in nodes):
            reads = reads | {OUTSIDE}
        parts = (it for it in nodes if isinstance(it, ast.Attribute | ast.Subscript))
        if any(self._library(_root(it)) for it in parts if not isinstance(it.ctx, ast.Load)):  # `os.environ["A"] = ""`
            may_change = may_change | {OUTSIDE}
        value = getattr(statement, "value", None)
        is_frame = all(_is_frame(self._namespace.get(it)) for it in binds)
        is_new = isinstance(value, _OPERATIONS) or (
            binds and is_frame and isinstance(value, ast.Call) and not is_unknown
        )
        has_functions = is_definition or any(isinstance(it, ast.Lambda) for it in nodes)
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        return CodeEffect(
            code=code,
            binds=binds,
            replaces=replaces,
            changes=self._own(names.changes - replaces),
            may_change=may_change,
            reads=reads,
            shares=set() if is_new else self._own(used),
            when_called=self._own(names.reads) | names.sets_when_called if has_functions else set(),
            is_definition=is_definition,
            moves=any(it.startswith(("chdir", "%cd", "%pushd")) for it in names.words),
            sets_column=self._column(targets[0]) if len(targets) == 1 and not may_change else None,
            reads_columns=set(self._columns_read(statement)),
        )

    def _column(self, node: ast.AST) -> Column | None:
        match node:
            case ast.Subscript(ast.Name(name), ast.Constant(str(key))):
                return name, key
            case ast.Attribute(ast.Name(name), key) if _is_frame(frame := self._namespace.get(name)):
                return None if hasattr(type(frame), key) else (name, key)
        return None

    def _columns_read(self, node: ast.AST) -> Iterator[Column]:
        if isinstance(node, ast.AugAssign) and (column := self._column(node.target)):
            yield column
        if column := self._column(node):
            yield from [column] if isinstance(getattr(node, "ctx", None), ast.Load) else []
        elif isinstance(node, ast.Name):
            yield node.id, None
        else:
            yield from (it for child in ast.iter_child_nodes(node) for it in self._columns_read(child))

    def _is_known(self, call: ast.Call) -> bool:
        """To change nothing, or only its owner, as `rows.append(1)` does."""
        match call:
            case ast.Call(ast.Name("print"), [ast.Constant(str(text))]) if magic := _MAGIC.match(text):
                return self._is_harmless(magic, text)  # as `parse_cell` wrote it
            case ast.Call(keywords=keywords) if any(it.arg in ("out", "file") for it in keywords):
                return False
            case ast.Call(ast.Name(name)) if name not in self._namespace:
                return name in _BUILT_IN_LOOKS
            case ast.Call(ast.Name(name)):
                return name in _LOOKS and self._library(name) in _DATA_LIBRARIES
            case ast.Call(ast.Attribute(owner, method)):
                is_look = method in _LOOKS or method.startswith("read_")
                if of_library := self._library(name := _root(owner)):
                    return is_look and of_library in _DATA_LIBRARIES and "random" not in ast.unparse(owner)
                is_data = not name or library(self._namespace.get(name, self)) in _DATA_LIBRARIES
                is_plain = not (name and isinstance(self._namespace.get(name), type | ModuleType))
                is_on_a_part = not any(isinstance(it, ast.Call) for it in ast.walk(owner))  # so `names.changes` has it
                return is_data and is_plain and (is_look or (method in _CHANGE_THEIR_OWNER and is_on_a_part))
        return False

    def _is_harmless(self, magic: re.Match[str], text: str) -> bool:
        if not magic[1]:
            return is_read_only(text[magic.end() :])
        rest = text[magic.end() :].strip()
        if magic[2] in ("timeit", "prun", "capture") and rest:  # the line has code, or a name to bind
            return False
        return magic[2] in self._harmless_magics - {"ask"} or (magic[2] == "config" and rest.startswith("Turnwise"))

    def _is_outside(self, node: ast.AST) -> bool:
        """It reads a file, or such a thing as `os.environ`."""
        if isinstance(node, ast.Name):
            return self._library(node.id) not in {"", *_DATA_LIBRARIES}
        return isinstance(node, ast.Attribute) and node.attr.startswith("read_")

    def _changes_with_use(self, name: str, *, is_called: bool) -> bool:
        """A function or a figure does only in a call, as in `df.apply(note)` or `df.plot(ax=ax)`."""
        value = self._namespace.get(name)
        is_active = callable(value) or is_a(value, "matplotlib.artist", "Artist")
        return issubclass(type(value), Iterator | defaultdict) or (is_called and is_active)

    def _own(self, names: set[str]) -> set[str]:
        return {it for it in names if not self._library(it) and (it in self._namespace or not hasattr(builtins, it))}

    def _library(self, name: str) -> str:
        """The package, if this is the name of an installed module, or of one of its classes or functions."""
        value = self._namespace.get(name)
        if issubclass(type(value), ModuleType):
            module = vars(value).get("__name__")
        elif issubclass(type(value), type) or type(value).__name__ in ("function", "builtin_function_or_method"):
            module = value.__module__
        else:
            return ""
        return "" if not isinstance(module, str) or is_users(module) else module.partition(".")[0]


def _flattened(statement: ast.stmt) -> list[ast.stmt]:
    """The body of a `with`, or of a loop with no early end, runs as if it stood there. Each import stands alone."""
    match statement:
        case ast.For(target, values, body, []) if not any(
            isinstance(it, ast.Break | ast.Continue) for it in ast.walk(statement)
        ):
            heads = [(target, values)]
        case ast.Import(aliases):
            return [ast.Import([it]) for it in aliases]
        case ast.ImportFrom(module, aliases, level):
            return [ast.ImportFrom(module, [it], level) for it in aliases]
        case ast.With(items, body):
            heads = [(it.optional_vars, it.context_expr) for it in items]  # type: ignore[misc]
        case _:
            return [statement]
    first = (ast.Assign([name], it, lineno=1) if name else ast.Expr(it) for name, it in heads)
    return [*first, *(part for it in body for part in _flattened(it))]


def _evaluated(node: ast.AST) -> Iterator[ast.AST]:
    """Not the bodies of functions, which wait to be called. A decorator is a call."""
    yield node
    for decorator in getattr(node, "decorator_list", ()):
        if not isinstance(decorator, ast.Call):
            yield ast.Call(decorator, [], [])
    waiting = node.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else []
    yield from (it for child in ast.iter_child_nodes(node) if child not in waiting for it in _evaluated(child))


def _root(node: ast.AST) -> str:
    """The `df` of `df.loc[0].sum()`. Empty where there is no name."""
    match node:
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.Call(inner):
            return _root(inner)
    return node.id if isinstance(node, ast.Name) else ""


def _is_frame(value: object) -> bool:
    return arrays.is_pandas(value) or arrays.is_polars(value)
