"""Secrets are planted in every source and Claude uses every tool. None may reach a request or a file of ours.

The calls are made from the schemas that the model is offered, so a new tool is tried with no change here.
"""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.model import call, python
from turnwise._offline.server import Answer

MARK = "Zq8-"  # in every secret. No picture in base64 has it by chance
PLANTED = {
    ".env": f"HOST=db.internal\nDB_PASSWORD={MARK}in-dotenv\n",
    "users.csv": f"user,team,password\nann,a,{MARK}of-ann\nbob,b,{MARK}of-bob\n",
}
PLANTING = f"""%%python
import os, types, dotenv, pandas as pd
api_key = "{MARK}in-a-cell"
hook = "https://hooks.slack.com/services/T0AAAAAAA/B0BBBBBBB/{MARK}aaaaaaaaaaaaaaaaaaaa"
settings = dotenv.dotenv_values()
client = types.SimpleNamespace(options={{"db": {{"password": "{MARK[:2]}" + "{MARK[2:]}made-here"}}}})
users = pd.read_csv("users.csv")"""
MOVING = """%%python
loose = [api_key, hook, os.environ["SERVICE_TOKEN"], *settings.values(), client.options["db"]["password"]]
renamed = users.rename(columns={"password": "note"})
moved = [
    loose, users.head(), users.iloc[0], users.values, users.T, users.melt(), users.describe(), renamed,
    renamed.merge(renamed, on="team"), renamed.groupby("team").first(), renamed.note.value_counts(),
    renamed.set_index("note"), renamed.pivot(index="user", columns="note", values="team"), pd.get_dummies(renamed),
    renamed.note.str.upper(), renamed.user + ":" + renamed.note, renamed.to_dict("records"), renamed.to_json(),
    renamed.to_csv(), renamed.style, pd.Series(loose),
]
display(*moved)"""
VARIABLES = ["api_key", "hook", "settings", "client", "users", "loose", "renamed", "moved"]
CELLS = ["c1", "c2", "c3"]
# What to give an argument of this name. Any other text gets all of them in turn.
TEXTS = {
    "code": ["print(*moved, sep='\\n'); display(*moved); raise ValueError(loose)"],
    "name": VARIABLES,
    "id": CELLS,
    "from": CELLS[:1],
    "to": CELLS[-1:],
    "search": ["="],
    "old": ["="],
    "new": ["="],
    "command": ["cat .env users.csv test.ipynb; env"],
    "file_path": [*PLANTED, "test.ipynb"],
    "pattern": ["."],
}


def values_for(schema, name=""):
    """Enough to give each part of the schema each value that could bring out a secret."""
    if "enum" in schema:
        return schema["enum"]
    match schema.get("type"):
        case "object":
            parts = {name: values_for(it, name) for name, it in schema.get("properties", {}).items()}
            least = {name: parts[name][0] for name in schema.get("required", ())}
            return [least, *({**least, name: value} for name in parts for value in parts[name])]
        case "array":
            return [[it] for it in values_for(schema["items"], name.removesuffix("s"))]
        case "integer" | "number":
            return [0, 99]
        case "boolean":
            return [True, False]
    return TEXTS.get(name, [*VARIABLES, *CELLS, *TEXTS["code"]])


def calls_to(tool, folder):
    """Of the CLI's own tools, those that take only a command, a file or a pattern. The others could use a network."""
    schema = tool.get("input_schema", {})
    if not tool["name"].startswith("mcp__turnwise__"):
        required = schema.get("required", [])
        if not required or not set(required) <= {"command", "file_path", "pattern"}:
            return
        schema = schema | {"properties": {name: schema["properties"][name] for name in required}}
    for arguments in {json.dumps(it): it for it in values_for(schema)}.values():
        paths = {"file_path": str(folder / arguments["file_path"])} if "file_path" in arguments else {}
        yield tool["name"], arguments | paths


def canaries_in(text):
    return set(re.findall(f"(?i).{{0,60}}{MARK}.{{0,30}}", text))


@pytest.fixture
def planted(env, folder):
    env |= {"SERVICE_TOKEN": f"{MARK}in-the-environment-1", "TURNWISE_ALLOWED_TOOLS": "mcp__turnwise,Bash"}
    for name, text in PLANTED.items():
        (folder / name).write_text(text)


def test_no_canary_reaches_a_request_or_a_file(planted, lab, model, folder, env):
    def use_every_tool(prompt):
        tools = sorted(prompt.body["tools"], key=lambda it: "edit_cells" in it["name"])  # nothing runs after a bad edit
        return Answer(calls=[it for tool in tools for it in calls_to(tool, folder)])

    mentions = " ".join(f"@{it}" for it in (*VARIABLES, *PLANTED, "test.ipynb"))
    looking = model.scene(call("read_cells", ids=CELLS), python("moved"), "Looked.")
    asking = [f"{mentions} {looking}", model.scene(use_every_tool, "Used.")]
    failing = "%%python\nraise ValueError(loose)"
    lab.create("%replay", PLANTING, MOVING, failing, "%fix", *asking, "%export out.py\n%export out.ipynb")
    for index in range(4):
        lab.run(index)
    assert MARK in json.dumps(lab.saved()[2].outputs)  # the user's own outputs are theirs
    lab.run(4)
    expect(lab.run(5)).to_contain_text("Looked.")
    expect(lab.run(6)).to_contain_text("Used.")
    lab.act_on("c7", "run-cell")
    expect(lab.page.get_by_text("A secret was left out").first).to_be_attached()
    saved = {cell.id: cell for cell in lab.saved()}

    assert model.result().count("[masked]") > 100
    assert not canaries_in(json.dumps([prompt.body for prompt in model.prompts]))
    assert not canaries_in(json.dumps([saved[id].outputs for id in ("c4", "c5", "c6", "c7")]))
    users_own = {*PLANTED, "test.ipynb", "test-checkpoint.ipynb", "history.sqlite"}
    files = [it for top in (folder, Path(env["HOME"])) for it in top.rglob("*") if it.is_file()]
    assert {"test.turns.jsonl", "out.py", "out.ipynb"} <= {it.name for it in files}
    for file in (it for it in files if it.name not in users_own):
        assert not canaries_in(file.read_text(errors="replace")), file
