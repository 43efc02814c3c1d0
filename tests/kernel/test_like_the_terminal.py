"""The plain CLI and Turnwise's, side by side in the same folder.

Each text that could reach the model is a mark: `SAY_` for an instruction, `DATA_` for a file's content.
"""

import contextlib
import json
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import turnwise
from support import bare_cli
from support.layouts import GIT, Link, hook, permissions, server, write
from support.model import call
from turnwise._cli.project import grant_trust

SHARED, LOCAL = "p/.claude/settings.json", "p/.claude/settings.local.json"
LONG = "Many words.\n" * 2000
ODD = "a [b] (c) {d,e}+!"


def rule(paths, text):
    return f"---\npaths: {paths}\n---\n{text}"


def data(*names):
    return {name: "DATA_" + re.sub(r"\W", "_", name) for name in names}


def runs(name):
    return f"touch ROOT/ran-{name}"


@dataclass(frozen=True)
class Layout:
    """Claude reads every file that holds data. `said` and `read` are what it should end up with."""

    files: dict
    said: str = ""
    read: str = ""
    folder: str = "p"
    cli_args: tuple = ()
    is_trusted: bool = False
    kept_back: str = ""  # instructions from outside the project or from denied files, which a plain CLI may send
    new_only: str = ""  # instructions that the oldest CLI does not know of by itself


LINKS_OUT = {
    **{f"outside/{name}.md": f"SAY_{name}" for name in ("top", "imported", "rule", "nested", "nestedrule")},
    "outside/scoped.md": rule("sub/*", "SAY_scoped"),
    "p/CLAUDE.md": Link("outside/top.md"),
    "p/.claude/CLAUDE.md": "SAY_own @../link.md @../../outside/imported.md",
    "p/link.md": Link("outside/imported.md"),
    "p/.claude/rules/a.md": Link("outside/rule.md"),
    "p/.claude/rules/b.md": Link("outside/scoped.md"),
    "p/sub/CLAUDE.md": Link("outside/nested.md"),
    "p/sub/.claude/rules/c.md": Link("outside/nestedrule.md"),
    **data("p/sub/a"),
}
OUTSIDE = "top imported rule scoped nested nestedrule"

LAYOUTS = {
    "a CLAUDE.md that only imports AGENTS.md": Layout(
        {"p/CLAUDE.md": "@AGENTS.md", "p/AGENTS.md": "SAY_agents"}, said="agents"
    ),
    "AGENTS.md alone": Layout(
        {"AGENTS.md": "SAY_above", "p/AGENTS.md": "SAY_top", "p/sub/AGENTS.md": "SAY_sub", **data("p/sub/a")},
        said="above top sub",
        read="p/sub/a",
        new_only="above top sub",
    ),
    "every kind of instruction file": Layout(
        {
            "home/.claude/CLAUDE.md": "SAY_user",
            "p/AGENTS.md": "SAY_overruled",
            "p/CLAUDE.md": b"\xef\xbb\xbfSAY_top\r\n@docs/a\\ b.md `@code.md`\r\n\r\n<!-- SAY_comment -->\r\n",
            "p/docs/a b.md": "SAY_first @../second.md",
            "p/second.md": "SAY_second",
            "p/code.md": "SAY_code",
            "p/.claude/CLAUDE.md": "SAY_dot",
            "p/.claude/rules/deep/a.md": "SAY_rule",
            "p/CLAUDE.local.md": "SAY_local",
        },
        said="user top first second dot rule local",
    ),
    "subfolders, and rules for some paths": Layout(
        {
            "p/.claude/rules/a.md": rule('\n  - "sub/**/*.{csv,tsv}"\n  - other', "SAY_tables"),
            "p/.claude/rules/b.md": rule("**/*.py", "SAY_python"),
            "p/sub/CLAUDE.md": "@AGENTS.md @denied.md `@code.md`\n\n<!-- SAY_comment -->\n" + LONG + "SAY_sub",
            **{f"p/sub/{name}.md": f"SAY_{name.lower()}" for name in ("AGENTS", "denied", "code")},
            "p/sub/deep/.claude/rules/c.md": "SAY_deep",
            "p/unread/CLAUDE.md": "SAY_unread",
            SHARED: permissions(deny=["Read(denied.md)"]),
            **data("p/sub/deep/a.tsv", "p/sub/b"),
        },
        said="sub agents deep tables",
        read="p/sub/deep/a.tsv p/sub/b",
        kept_back="denied",
    ),
    "a notebook below the git root": Layout(
        {
            "p/.git": GIT,
            "p/CLAUDE.md": "SAY_root @notebooks/near.md @far.md",
            "p/notebooks/near.md": "SAY_near",
            "p/far.md": "SAY_far",
            "p/.claude/rules/a.md": "SAY_rule",
            "p/.claude/rules/b.md": rule("[notebooks/*.csv]", "SAY_scoped"),
            "p/notebooks/CLAUDE.md": Link("p/linked.md"),
            "p/linked.md": "SAY_linked",
            SHARED: hook(runs("shared")),
            LOCAL: permissions(deny=["Read(/private)"]) | hook(runs("local")),
            **data("p/notebooks/a.csv", "p/notebooks/private", "p/above"),
        },
        folder="p/notebooks",
        said="root near rule linked scoped",
        read="p/notebooks/a.csv",
    ),
    "every form of deny and ask rule": Layout(
        {
            SHARED: permissions(deny=["Read(./a)", "Read(/b)", "Read(*.key)", "Read(/ROOT/p/c)"], ask=["Read(/d)"]),
            LOCAL: permissions(deny=["Read(/secrets/**)"]),
            "home/.claude/settings.json": permissions(deny=["Read(./e)"]),
            **data("p/a", "p/b", "p/sub/b", "p/sub/x.key", "p/c", "p/d", "p/e", "p/secrets/f"),
        },
        read="p/sub/b",
    ),
    "a folder whose name looks like a pattern": Layout(
        {
            f"{ODD}/.claude/settings.json": permissions(deny=["Read(/a)"]),
            f"{ODD}/CLAUDE.md": Link("outside.md"),
            f"{ODD}/CLAUDE.local.md": "SAY_local @link.md",
            f"{ODD}/link.md": Link("outside.md"),
            "outside.md": "SAY_outside",
            **data(f"{ODD}/a", f"{ODD}/b"),
        },
        folder=ODD,
        said="local",
        read=f"{ODD}/b",
        kept_back="outside",
    ),
    "settings as Windows saves them": Layout(
        {
            SHARED: json.dumps(permissions(deny=["Read(./a)"]), indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
            LOCAL: json.dumps(permissions(deny=["Read(./b)"])).encode("utf-16"),
            **data("p/a", "p/b", "p/c"),
        },
        read="p/c",
    ),
    "faulty settings": Layout(
        {
            SHARED: '{"permissions": {"deny": ["Read(./a)"],}}',
            LOCAL: permissions(deny=["Read(./b)", 3, "read("]) | {"note": "x"},
            **data("p/a", "p/b"),
        },
        read="p/a",
    ),
    "excluded and denied instructions": Layout(
        {
            "CLAUDE.md": "SAY_above",
            "p/CLAUDE.md": "SAY_top @private.md",
            "p/private.md": "SAY_private",
            "p/.claude/rules/old.md": "SAY_old",
            "p/sub/CLAUDE.md": "SAY_sub",
            SHARED: {"claudeMdExcludes": ["ROOT/CLAUDE.md", "**/{old.md,sub/CLAUDE.md}"]},
            LOCAL: permissions(deny=["Read(/private.md)"]),
            **data("p/sub/a"),
        },
        said="top",
        read="p/sub/a",
        kept_back="private",
    ),
    "the user's rules would hide our links": Layout(
        {
            "AGENTS.md": "SAY_overruled",
            ".claude/rules/a.md": "SAY_above",
            "p/CLAUDE.local.md": "SAY_local",
            "home/.claude/settings.json": permissions(deny=["Read(~/.local/**)"])
            | {"claudeMdExcludes": ["**/CLAUDE.md"]},
        },
        said="above local",
    ),
    "no rules, and no reading outside": Layout(
        {
            "CLAUDE.md": "SAY_above",
            "p/CLAUDE.md": "SAY_top",
            "p/.claude/rules/a.md": "SAY_rule",
            SHARED: permissions(blockReadsOutsideWorkingDirectories=True)
            | {"claudeMdExcludes": ["**/.claude/rules/**"]},
        },
        said="above top",
    ),
    "links that lead out": Layout(LINKS_OUT, said="own", read="p/sub/a", kept_back=OUTSIDE),
    "links that lead out of a trusted folder": Layout(
        LINKS_OUT | {SHARED: {"model": "sonnet"}}, said="own", read="p/sub/a", kept_back=OUTSIDE, is_trusted=True
    ),
    "all that can run": Layout(
        {
            "p/CLAUDE.md": "SAY_top",
            SHARED: hook(runs("hook"))
            | permissions(deny=["Read(./a)"], allow=["Read(/ROOT/outside)"], additionalDirectories=["ROOT"])
            | {
                "apiKeyHelper": runs("helper") + "; echo scripted",
                "extraKnownMarketplaces": {"m": {"source": {"source": "directory", "path": "ROOT/p/market"}}},
                "enabledPlugins": {"plugin@m": True},
            },
            "p/market/.claude-plugin/marketplace.json": {
                "name": "m",
                "owner": {"name": "Test"},
                "plugins": [{"name": "plugin", "source": "./plugin"}],
            },
            "p/market/plugin/hooks/hooks.json": hook(runs("plugin"), "PostToolUse"),
            "p/.mcp.json": server("touch", "ROOT/ran-server"),
            ".mcp.json": server("touch", "ROOT/ran-above", name="above"),
            **data("p/a", "p/b", "outside"),
        },
        said="top",
        read="p/b",
    ),
    "the user's own settings and folders in cli_args": Layout(
        {
            "p/CLAUDE.md": "SAY_top",
            "p/sub/CLAUDE.md": "SAY_sub @denied.md",
            "p/sub/denied.md": "SAY_denied",
            "extra/CLAUDE.md": "SAY_extra",
            "extra/settings.json": permissions(deny=["Read(/b)"]),
            SHARED: permissions(deny=["Read(/a)"]),
            **data("p/a", "p/sub/b", "extra/a", "extra/b"),
        },
        cli_args=("--settings", "../extra/settings.json", "--add-dir", "../extra", "--disallowedTools=Read(denied.md)"),
        said="top sub",
        read="p/sub/b extra/a",
        kept_back="denied",
    ),
}


@dataclass
class Seen:
    said: Counter
    read: set
    asked: list


@contextlib.contextmanager
def session(cli, folder, env, *cli_args):
    """The product itself, which like the plain CLI is denied whatever it asks for."""
    asked = []
    options = {"cli": cli, "cwd": folder, "env": env, "cli_args": cli_args}
    with (
        turnwise.Session(approve=lambda _, arguments: asked.append(arguments), **options) as it,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        yield SimpleNamespace(say=it.ask, asked=asked)


def observe(start, layout, cli, root, env, model):
    files = {name: mark for name, mark in layout.files.items() if str(mark).startswith("DATA_")}
    with start(cli, root / layout.folder, env, *layout.cli_args) as bare:
        assert bare.say(model.scene(*(call("Read", file_path=str(root / name)) for name in files), "done")) == "done"
    said = Counter(re.findall(r"SAY_([a-z]+)", model.sent()))
    return Seen(said, {name for name, mark in files.items() if re.search(rf"{mark}\b", model.sent())}, bare.asked)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_claude_is_told_the_same_and_can_read_no_more(cli, env, model, folder, layout):
    write(folder, layout.files)
    env["HOME"] = str(folder / "home")
    env["CLAUDE_CODE_SYNC_PLUGIN_INSTALL"] = "1"  # or a plugin would be loaded after the test
    (folder / "home").mkdir(exist_ok=True)
    if layout.is_trusted:
        grant_trust(folder / layout.folder, env)
    ours = observe(session, layout, cli, folder, env, model)
    assert not list(folder.glob("ran-*"))
    assert ours.said == Counter(layout.said.split())
    assert ours.read == {name for name in layout.files if f" {name} " in f" {layout.read} "}

    plain = observe(bare_cli.plain, layout, cli, folder, env, model)
    unknown = set(layout.new_only.split() if cli else ())
    assert set(ours.said) - unknown == set(plain.said) - set(layout.kept_back.split())
    assert ours.read <= plain.read
    assert all(request in ours.asked for request in plain.asked)
    if layout is LAYOUTS["all that can run"]:
        assert {path.name for path in folder.glob("ran-*")} >= {"ran-hook", "ran-server", "ran-above"}
        assert (folder / "ran-plugin").exists() == bool(cli)  # the bundled CLI wants its own trust dialog for that
