"""Which of the notebook's names some code binds, deletes and reads, and reaches through the functions that it calls.

The answer comes from bytecode, since the compiler knows the scopes, and a live function may have no source.

    names_of, names_in   for compiled code, and for statements
    changes_in           what statements seem to change in place, which only their syntax suggests
    reached_through      follows calls where there is only text
    ReachedNames         follows them through the live variables
"""

import ast
import dis
import gc
import inspect
import re
import sys
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum, auto
from types import CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any, NamedTuple

from msgspec import Struct

from turnwise._namespace.libraries import is_users

ANYTHING = "*"  # among the `changes` of code that sets names in a way that cannot be read from it
_MUTATORS = {"add", "append", "clear", "discard", "extend", "fill", "fit", "insert", "pop", "remove", "reverse"}
_MUTATORS |= {"setdefault", "sort", "update"}
_MAGIC = re.compile(r"^([ \t]*(?:[\w, ]+=[ \t]*)?)([%!].*)", re.MULTILINE)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_WORD_USES = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "IMPORT_NAME", "IMPORT_FROM")
_COMPILERS_OWN = {"__name__", "__doc__", "__annotations__", "__annotate__", "__conditional_annotations__"}
_DYNAMIC_NAMES = {"globals", "locals", "vars", "eval", "exec"}
_DYNAMIC_WORDS = {"user_ns", "user_global_ns", "f_globals", "f_locals", "__globals__", "__main__", "run_cell"}
_MAGICS_THAT_RUN_OTHER_CODE = {"run", "rerun", "macro"}
_LONGEST_QUERY = 100_000  # characters


class Action(Enum):
    BIND = auto()
    DELETE = auto()
    READ = auto()
    READ_UNLESS_OWN = auto()  # in a class that binds the same name, perhaps only later


class Use(NamedTuple):
    """One instruction's use of a global."""

    action: Action
    name: str
    when_called: bool  # it is inside a function


class Names(Struct):
    """What running the code does to the notebook's variables. No local is one of them, nor a class's attribute."""

    binds: set[str] = set()  # in any way, imports and loops included
    deletes: set[str] = set()
    sets_when_called: set[str] = set()  # what its functions bind or delete, with `global`
    reads: set[str] = set()  # also in functions and magics. Recordings hold digests by these, so they must not change
    words: set[str] = set()  # its attributes, imports, keywords and strings
    changes: set[str] = set()  # see `changes_in`. Compiled code shows neither this nor the next
    imports_all: bool = False  # `from module import *`

    @property
    def uses(self) -> set[str]:
        return self.reads | self.binds | self.deletes

    @property
    def replaces(self) -> set[str]:
        return self.binds | self.deletes | self.sets_when_called

    @property
    def is_dynamic(self) -> bool:
        """It can get at a variable without naming it."""
        runs_other_code = "get_ipython" in self.reads and self.words & _MAGICS_THAT_RUN_OTHER_CODE
        return bool(self.reads & _DYNAMIC_NAMES or self.words & _DYNAMIC_WORDS or runs_other_code)


def names_of(*code: CodeType) -> Names:
    names = Names()
    for use in (use for it in code for use in _uses(it, names.words)):
        if use.action in (Action.READ, Action.READ_UNLESS_OWN):
            names.reads.add(use.name)
        elif use.when_called:
            names.sets_when_called.add(use.name)
        else:
            (names.binds if use.action is Action.BIND else names.deletes).add(use.name)
    if "get_ipython" in names.reads:  # the code in a magic is a string
        found = _identifiers(" ".join(names.words))
        names.reads |= found
        names.words |= found
    return names


def names_in(*nodes: ast.AST) -> Names:
    names = names_of(*map(_compiled, nodes))
    names.changes = changes_in(*nodes)
    for node in (it for top in nodes for it in ast.walk(top)):
        match node:
            case ast.alias("*"):
                names.imports_all = True
            case ast.Call(ast.Name("print" | "exec"), [ast.Constant(str(magic))]) if magic.startswith(("%", "!")):
                names.reads |= _identifiers(magic)  # as `parse_cell` wrote it
    names.reads -= _COMPILERS_OWN
    names.binds -= _COMPILERS_OWN
    return names


def uses_in(statement: ast.stmt) -> list[Use]:
    """In the order in which they run."""
    return list(_uses(_compiled(statement), set()))


def changes_in(*nodes: ast.AST, guess: bool = True) -> set[str]:
    """Assigned, deleted, defined or changed in place. A `guess` goes by a method's name, as in `items.sort()`.

    Imports and loop variables are left out, since scratch cells share those with the rest all the time. Recordings hold
    digests by these names, so this set must not change.
    """
    changes, waiting = set[str](), list(nodes)
    while waiting:
        node = waiting.pop()
        if guess or not _is_method_call(node):
            changes.update(_changed_by(node))
        if not isinstance(node, _DEFINITIONS):
            waiting += ast.iter_child_nodes(node)
    return changes


def reached_through(names: Iterable[str], used_by: Mapping[str, Iterable[str]]) -> set[str]:
    """These names, those that their functions use, and so on."""
    reached, waiting = set[str](), list(names)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += used_by.get(name, ())
    return reached


class ReachedNames:
    """The live variables that some code can get at. It grows as the user's functions turn up in them."""

    def __init__(self, namespace: Mapping[str, object], visible: Collection[str], code: Iterable[CodeType]) -> None:
        """Code that finds variables by itself can reach the `visible` ones."""
        self.namespace, self._visible = namespace, visible
        self.words: set[str] = set()
        self.replaced: set[str] = set()
        self._names: set[str] = set()
        self._looked_into: dict[int, object] = {id(namespace): namespace}  # kept, so that no id is used again
        for it in code:
            self.follow(it, namespace)

    def names(self) -> Iterator[str]:
        """Each once, with those that are added meanwhile."""
        given: set[str] = set()
        while new := sorted(self._names - given):
            given.update(new)
            yield from new

    def add(self, names: Iterable[str]) -> None:
        self._names.update(name for name in names if name in self._visible)

    def add_all(self) -> None:
        self.add(self._visible)

    def is_users(self, function: FunctionType) -> bool:
        return function.__globals__ is self.namespace or is_users(function.__globals__.get("__name__"))

    def follow(self, code: CodeType, scope: Mapping[str, object]) -> list[object]:
        """Note the variables that it reads. If its `scope` is another module, return what it uses of that."""
        names = names_of(code)
        self.words |= names.words
        if scope is not self.namespace:
            if "get_ipython" in names.reads or "__main__" in names.words:
                self.add_all()
            module = sys.modules.get(str(scope.get("__name__"))) if names.replaces else None
            return [module, *(scope[name] for name in names.reads if name in scope)]
        self.replaced |= names.replaces
        self.add(self._visible if names.is_dynamic else names.reads)
        self._names.update(it for it in names.reads if it.lstrip("_0123456789") in ("", "Out") and it in scope)
        return []

    def follow_inside(self, value: object) -> None:
        """Follow each of the user's functions that a value holds, however deep. None of its own code runs."""
        level = [value]
        while fresh := {id(it): it for it in filter(gc.is_tracked, level) if id(it) not in self._looked_into}:
            self._looked_into |= fresh
            level = [held for it in fresh.values() for held in self._held_by(it)]

    def _held_by(self, value: Any) -> Iterable[object]:
        """A library's classes, modules and globals are taken to hold nothing of the user's."""
        kind = type(value)
        if kind is FunctionType:
            used = self.follow(value.__code__, value.__globals__) if self.is_users(value) else []
            return [*used, value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        if kind is GeneratorType and (frame := value.gi_frame) is not None:
            return [*self.follow(frame.f_code, frame.f_globals), *gc.get_referents(value)]
        if kind is FrameType or (issubclass(kind, ModuleType) and not is_users(value)):
            return ()
        if issubclass(kind, type) and not is_users(type.__getattribute__(value, "__dict__").get("__module__")):
            return ()
        return gc.get_referents(value)


def variables_read(source: str, namespace: Mapping[str, object], visible: Collection[str]) -> list[str]:
    """All that a cell may read. A word in any string counts, as `df` does in `sql("SELECT * FROM df")`."""
    reach = ReachedNames(namespace, visible, ())
    try:
        is_dynamic = names_in(parse_cell(source)).is_dynamic
    except (SyntaxError, ValueError, RecursionError):
        is_dynamic = True
    words = _identifiers(source)
    reach.add(visible if is_dynamic or "eval" in words else words)  # `pandas.eval` reads its caller's variables
    for name in reach.names():
        known = set(reach.words)
        reach.follow_inside(value := namespace[name])
        query = value[:_LONGEST_QUERY] if type(value) is str else ""
        reach.add(_identifiers(" ".join([query, *(reach.words - known)])))
    return sorted(reach.names())


def words_in(text: str) -> set[str]:
    """All that could be a name, for prose, and for code that may reach a variable through a string or a magic."""
    return set(re.findall(r"\w+", text))


def parse_cell(source: str) -> ast.Module:
    """It needs no IPython: a magic stands as a call. Raises SyntaxError, ValueError or RecursionError."""
    try:
        return ast.parse(source)
    except SyntaxError:
        pass

    def as_call(magic: re.Match[str]) -> str:
        function = "exec" if magic[2].startswith(("%run", "%store")) else "print"
        return f"{magic[1]}{function}({magic[2]!r})"

    return ast.parse(_MAGIC.sub(as_call, re.sub(r"^([ \t]*)%time ", r"\1", source, flags=re.MULTILINE)))


def _identifiers(text: str) -> set[str]:
    """As Python spells them."""
    return set(re.findall(r"[^\W\d]\w*", unicodedata.normalize("NFKC", text)))


def _compiled(node: ast.AST) -> CodeType:
    """From its text, since a node that we made may be incomplete. What cannot be compiled could read anything."""
    try:
        source = ast.unparse(ast.fix_missing_locations(node))
        with warnings.catch_warnings(action="ignore"):  # running it will show them
            code: CodeType = compile(source, "<names>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except (SyntaxError, ValueError, RecursionError):
        code = compile("eval", "<names>", "exec")
    return code


def _uses(code: CodeType, words: set[str], *, is_nested: bool = False, when_called: bool = False) -> Iterator[Use]:
    """It adds to `words` as it goes."""
    own = set[str]()  # of a class
    instructions = list(dis.get_instructions(code))
    if is_nested:
        own.update(it.argval for it in instructions if it.opname == "STORE_NAME")
    inner = {id(it): it for it in code.co_consts if isinstance(it, CodeType)}

    def inside(nested: CodeType) -> Iterator[Use]:
        return _uses(nested, words, is_nested=True, when_called=when_called or _is_function(nested))

    words.update(_strings(code.co_consts))
    for it in instructions:
        match it.opname:
            case "LOAD_NAME" | "LOAD_GLOBAL" | "LOAD_FROM_DICT_OR_GLOBALS":
                yield Use(Action.READ_UNLESS_OWN if it.argval in own else Action.READ, it.argval, when_called)
            case "STORE_NAME" | "DELETE_NAME" if is_nested:
                pass
            case "STORE_NAME" | "STORE_GLOBAL":
                yield Use(Action.BIND, it.argval, when_called)
            case "DELETE_NAME" | "DELETE_GLOBAL":
                yield Use(Action.DELETE, it.argval, when_called)
            case name if name in _WORD_USES:
                words.add(it.argval)
            case _ if id(it.argval) in inner:
                yield from inside(inner.pop(id(it.argval)))
    for unreachable in inner.values():
        yield from inside(unreachable)


def _is_function(code: CodeType) -> bool:
    """The body of a class, and a comprehension, run where they stand."""
    is_named = code.co_name == "<lambda>" or not code.co_name.startswith("<")
    return is_named and bool(code.co_flags & inspect.CO_OPTIMIZED)


def _strings(constants: tuple[object, ...]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple):
            yield from _strings(constant)


def _is_method_call(node: ast.AST) -> bool:
    """On a variable itself. In `sys.path.append(…)`, looking at `sys` would not show the change."""
    match node:
        case ast.Call(ast.Attribute(ast.Name())):
            return True
    return False


def _changed_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.Assign(targets) | ast.Delete(targets):
            yield from (name for target in targets for name in _roots(target))
        case ast.AugAssign(target) | ast.AnnAssign(target) | ast.NamedExpr(target):
            yield from _roots(target)
        case ast.Call(ast.Name("exec")):
            yield ANYTHING
        case ast.Call(ast.Attribute(owner, method), _, keywords):
            if method in _MUTATORS or any(keyword.arg == "inplace" for keyword in keywords):
                yield from _roots(owner)


def _roots(target: ast.expr) -> Iterator[str]:
    """The variable that `df.loc[0]` is a part of."""
    match target:
        case ast.Name(name):
            yield name
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.Starred(inner):
            yield from _roots(inner)
        case ast.Tuple(items) | ast.List(items):
            yield from (name for item in items for name in _roots(item))
