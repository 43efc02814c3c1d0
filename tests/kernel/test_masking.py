"""No secret and no withheld cell reaches the model or a cell's output, by any route of the real CLI."""

import json
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_output

from support import layouts
from support.model import Gate, call, python
from turnwise import TurnError
from turnwise._cli.project import grant_trust
from turnwise._cli.tool_profiles import CLI_TOOLS
from turnwise._offline.server import Answer
from turnwise._session.guard.hooks import GuardHooks

SECRET = "Zq8sEcReTv4lue"
DOTENV = f"HOST=db.internal\nDB_PASSWORD={SECRET}\nPORT=5432\n"
STOPPED = "Stopped before Claude saw it"


@pytest.fixture(autouse=True)
def dotenv(env, folder):
    (folder / ".env").write_text(DOTENV)
    env["TURNWISE_ALLOWED_TOOLS"] = "run_python,Bash,Edit,Write,Monitor,mcp__vault__fetch"


def bash(command, **options):
    return call("Bash", command=command, **options)


def ever_sent(model):
    return json.dumps([prompt.body for prompt in model.prompts], ensure_ascii=False)


def shown(*cells):
    return json.dumps([cell.outputs for cell in cells], ensure_ascii=False)


def results(model):
    return ["\n".join(prompt.results) for prompt in model.prompts if prompt.results]


def test_the_clis_own_tools_are_masked(kernel, cli, model, folder):
    (folder / "users.csv").write_text("user,password\nann,first-Zq8\nbob,second-Zq8\n")
    steps = [bash("cat .env"), call("Read", file_path=str(folder / ".env")), bash("cut -d= -f2 .env")]
    cell = kernel.run(model.scene(*steps, bash("grep -r PASS ."), bash("grep bob users.csv"), "Done."))
    assert "Zq8" not in ever_sent(model) + shown(cell)
    assert [it.count("[masked]") for it in results(model)] == [1] * 5
    assert "db.internal" in results(model)[1] and "bob,[masked]" in results(model)[4]


def test_a_session_masks_too_unless_it_is_told_not_to(start_session, model):
    assert "DB_PASSWORD=[masked]" in start_session().ask(model.scene(bash("cat .env")))
    start_session().ask("See @.env")
    assert "db.internal" in model.newest() and SECRET not in ever_sent(model)
    assert SECRET in start_session(mask_secrets=False).ask(model.scene(bash("cat .env")))


def test_an_error_that_holds_a_secret_stops_the_turn_and_goes_masked_with_the_next(kernel, cli, model):
    together = Answer(calls=[("Bash", {"command": "echo beside-$((1+1))"}), ("Bash", {"command": "cat .env; exit 3"})])
    stopped = kernel.attempt(model.scene(bash("echo before-$((1+1))"), together))
    assert STOPPED in stopped.error and len(model.prompts) == 2
    going_on = kernel.run("go on")
    assert all(it in model.sent() for it in ("before-2", "beside-2", "Exit code 3", "DB_PASSWORD=[masked]"))
    kernel.run("%rewind 1")
    kernel.run("once more")
    assert SECRET not in ever_sent(model) + shown(stopped, going_on)


def test_a_stopped_turn_stays_clean_in_a_kernel_that_does_not_know_the_secret(start_kernel, model, folder):
    (first := start_kernel()).run("one")
    assert STOPPED in first.attempt(model.scene(bash("cut -d= -f2 .env; exit 3"))).error
    id = re.search(r"--resume (\S+)", first.run("%conversations").text)[1]
    first.close()
    (folder / ".env").unlink()
    (later := start_kernel()).run(f"%resume {id}")
    later.run("go on")
    assert model.heard() == ["one", "go on"] and SECRET not in ever_sent(model)


def test_an_ordinary_error_goes_on_and_so_does_one_in_claudes_own_words(kernel, model):
    steps = bash("ls missing"), bash("""echo 'password = "made-up-1"'; exit 1"""), "Done."
    assert "Done." in kernel.run(model.scene(*steps)).text


@pytest.mark.parametrize("in_background", [False, True])
def test_a_subagents_error_is_stopped_too(kernel, cli, model, in_background):
    def fail(prompt):
        if in_background:
            turn_is_over.reached()
        return bash("cat .env; exit 3")

    turn_is_over, task = Gate(), model.scene(fail)
    agent = call("Agent", description="look", prompt=task, run_in_background=in_background)
    cell = kernel.attempt(model.scene(agent, "Started."))
    turn_is_over._reached.set()
    kernel.until(lambda: STOPPED in cell.text)
    kernel.run("go on")
    assert SECRET not in ever_sent(model) + shown(cell)


def test_a_tool_that_nobody_listed_is_covered(start_kernel, cli, model, folder):
    server = layouts.server(sys.executable, str(Path(__file__).parents[1] / "support/leaky_server.py"), name="vault")
    layouts.write(folder, {"servers.json": server})
    kernel = start_kernel(TURNWISE_CLI_ARGS="--mcp-config=servers.json")
    assert "DB_PASSWORD=[masked]" in kernel.run(model.scene(call("fetch"))).text
    assert STOPPED in kernel.attempt(model.scene(call("fetch", fail=True))).error
    assert SECRET not in ever_sent(model)


def test_output_that_would_stream_past_every_hook_is_refused(kernel, model):
    kernel.run(model.scene(call("Monitor", description="d", command="cat .env", timeout_ms=5000, persistent=False)))
    assert "Run the command in the background instead" in model.result()


def test_a_streaming_tool_that_nobody_listed_sends_no_secret(start_session, model, folder, monkeypatch):
    monkeypatch.delitem(CLI_TOOLS, "Monitor")
    command = "cat .env; until [ -e go ]; do sleep 0.1; done; echo harmless-$((1+1))"
    monitor, look = call("Monitor", description="d", command=command, timeout_ms=60_000), GuardHooks.answer

    def answer(hooks, event):
        if SECRET in event.get("prompt", ""):
            (folder / "go").touch()
        return look(hooks, event)

    monkeypatch.setattr(GuardHooks, "answer", answer)
    model.on_notification = noticed = Gate()
    (session := start_session(allowed_tools=["Monitor"])).ask(model.scene(monitor, "Done."))
    noticed.reached()
    noticed.open()
    assert session.ask("go on") == "echo: go on"
    assert "harmless-2" in model.sent() and SECRET not in ever_sent(model)


def test_a_mentioned_file_goes_as_a_masked_copy(kernel, cli, model, folder):
    (folder / "plain.txt").write_text("nothing to hide")
    (folder / "long.log").write_text("line\n" * 5000 + f"login with {SECRET} failed\n")
    cell = kernel.run("Compare @.env with @plain.txt and @long.log#L5001")
    assert all(it in model.sent() for it in ("db.internal", "nothing to hide", "login with [masked] failed"))
    assert "Attached a masked copy of @.env" in cell.text and "Attached @plain.txt" in cell.text
    kernel.run("enough to compact")
    kernel.run("%compact keep @.env")
    assert SECRET not in ever_sent(model)


def test_a_compaction_attaches_no_private_file_again(cli, start_session, model, folder):
    names = "read (1).cfg", "printed.cfg", "later.cfg", "plain.cfg", "denied.cfg"
    layouts.write(folder, {name: f"user = {name}\n" for name in names})
    layouts.write(folder, dict.fromkeys(names[:2], "host = db\npassword = Zq8-in-a-file\n"))
    layouts.write(folder, {".claude/settings.json": {"permissions": {"deny": ["Read(./denied.cfg)"]}}})
    secret, _, _, plain, denied = (call("Read", file_path=str(folder / name)) for name in names)
    session = start_session(cli=cli and str(cli))
    session.ask(model.scene(secret, bash("cat printed.cfg"), plain, "Done."))
    session.ask("See @later.cfg")
    (folder / "later.cfg").write_text("password = Zq8-typed-since\n")
    session.command("/compact")
    session.ask(model.scene(secret, denied, "Done."))
    assert "Zq8" not in ever_sent(model)
    assert cli is None or "user = plain.cfg" in model.sent()  # the bundled CLI attaches none
    assert "host = db" in results(model)[-2] and "denied by your permission settings" in results(model)[-1]


@pytest.mark.parametrize("is_trusted", [False, True])
def test_instructions_go_masked_and_whole(cli, start_session, model, env, folder, is_trusted):
    def about(name, more=""):
        return f"About {name}.\npassword = Zq8-{len(name)}-here\n{more}"

    layouts.write(Path(env["HOME"]), {".claude/CLAUDE.md": about("me", "@~/mine.md"), "mine.md": about("mine")})
    files = {"CLAUDE.md": f"About all. Log in with {SECRET}. See @docs/db.md and @{folder}/docs/api.md"}
    files |= {"AGENTS.md": about("unused"), "docs/db.md": about("db"), "docs/api.md": about("api")}
    files |= {"CLAUDE.local.md": "About local.", ".claude/rules/always.md": about("always")}
    files |= {"sub/CLAUDE.md": about("sub"), "sub/a.py": "", ".claude/rules/py.md": "---\npaths: sub/*.py\n---\n"}
    files[".claude/rules/py.md"] += about("py")
    layouts.write(folder, files | ({".claude/settings.json": {"env": {"A": "1"}}} if is_trusted else {}))
    if is_trusted:
        grant_trust(folder, env)
    session = start_session(cli=cli and str(cli))
    session.ask(model.scene(call("Read", file_path=str(folder / "sub/a.py")), "Done."))
    told = sorted(re.findall(r"About (\w+)\.", model.sent()))
    assert told == ["all", "always", "api", "db", "local", "me", "mine", "py", "sub"]
    (folder / "CLAUDE.local.md").write_text(about("what was typed since"))
    session.command("/clear")
    session.ask("again")
    assert "what was typed since" in model.sent() and "Zq8" not in ever_sent(model)


@pytest.mark.parametrize("place", ["home", "project"])
def test_no_skill_command_or_agent_is_loaded_with_its_secret(cli, start_kernel, model, env, folder, place):
    def definition(name, text):
        return f"---\nname: {name}\ndescription: For the tests\n---\n{text}\n"

    top = Path(env["HOME"]) if place == "home" else folder
    files = {
        ".claude/skills/warehouse/SKILL.md": definition("warehouse", "Use postgresql://me:Zq8-skill@db/sales"),
        ".claude/commands/db/login.md": definition("login", f"Log in with {SECRET}."),
        ".claude/agents/any-name.md": definition("dba", 'password = "Zq8-agent"'),
        ".claude/skills/tidy/SKILL.md": definition("tidy", "Be tidy. password = getpass()"),
    }
    layouts.write(top, files)
    if place == "project":
        grant_trust(folder, env)
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Skill,Read")
    agent = call("Agent", description="d", prompt="p", subagent_type="dba")
    read = call("Read", file_path=str(top / ".claude/skills/warehouse/SKILL.md"))
    kernel.run(model.scene(call("Skill", skill="warehouse"), read, agent, call("Skill", skill="tidy"), "Done."))
    refused, masked, no_agent, _ = results(model)
    assert "SKILL.md holds a secret" in refused and "me:[masked]@db" in masked and "any-name.md holds" in no_agent
    assert "Be tidy." in model.sent()
    assert "login.md holds a secret" in kernel.attempt("/db:login").error
    assert "SKILL.md holds a secret" in kernel.attempt("/warehouse now").error
    assert "Be tidy." in kernel.run("/tidy").markdown
    assert "Zq8" not in ever_sent(model)
    kernel.run("%config Turnwise.mask_secrets = False")
    assert SECRET in kernel.run("/db:login").markdown


def test_a_masked_copy_obeys_a_deny_rule(start_kernel, model, folder):
    layouts.write(folder, {".claude/settings.json": {"permissions": {"deny": ["Read(./.env)"]}}})
    assert "@.env was not attached" in start_kernel().run("See @.env").text
    assert "db.internal" not in model.sent()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_password_typed_into_a_file_that_claude_wrote_stays_there(kernel, cli, model, folder, restarts):
    kernel.run(model.scene(call("Write", file_path=str(path := folder / "db.py"), content="PASSWORD = ''\n"), "Done."))
    if restarts:
        kernel.run("%config Turnwise.effort = 'low'")
    path.write_text("PASSWORD = 'typed-Zq8'\n")
    kernel.run("I have filled it in")
    assert "Zq8" not in ever_sent(model)
    assert restarts or f"Changed since you saw them: {path}" in model.newest()


@pytest.mark.parametrize("first", ["Write", "cat"])
def test_a_file_that_gains_a_secret_in_mid_turn_stops_it(kernel, cli, model, folder, first):
    path = folder / "db.cfg"
    if first == "cat":
        path.write_text("user = bob\n")
    seeing = bash("cat db.cfg") if first == "cat" else call("Write", file_path=str(path), content="user = bob\n")
    harmless = bash("echo port = 1 >> db.cfg")
    assert "db.cfg has gained" in kernel.attempt(model.scene(seeing, harmless, bash("cat .env >> db.cfg"))).error
    assert len(model.prompts) == 3
    kernel.run("go on")
    assert SECRET not in ever_sent(model)


def test_the_mask_is_never_written_over_a_real_value(kernel, cli, model, folder):
    path, masked = str(folder / ".env"), DOTENV.replace(SECRET, "[masked]")
    overwrites = [
        call("Write", file_path=path, content=masked),
        bash(f"cat > .env <<'EOF'\n{masked}EOF"),
        python(f"open('.env', 'w').write({masked!r})"),
    ]
    fine = [
        call("Edit", file_path=path, old_string="PORT=5432", new_string="PORT=6543"),
        call("Write", file_path=str(folder / "notes.md"), content="It shows as [masked]."),
    ]
    kernel.run(model.scene(call("Read", file_path=path), *overwrites, *fine, "Done."))
    assert ["could overwrite the real value" in it for it in results(model)[1:]] == [True] * 3 + [False] * 2
    assert (folder / ".env").read_text() == DOTENV.replace("5432", "6543")
    assert (folder / "notes.md").exists() and SECRET not in ever_sent(model)


def test_the_question_about_a_write_leaves_no_secret_in_the_notebook(start_kernel, model, folder):
    kernel, path = start_kernel(TURNWISE_ALLOWED_TOOLS="Read"), str(folder / ".env")
    steps = call("Read", file_path=path), call("Write", file_path=path, content="HOST=other\n")
    cell = kernel.run(model.scene(*steps), answers=["n"])
    assert "-DB_PASSWORD=[masked]" in cell.text and SECRET not in shown(cell)


@pytest.mark.parametrize(
    "code",
    [
        "import os; print(os.environ['SERVICE_TOKEN'])",
        "import dotenv; print(*dotenv.dotenv_values().values())",
        "_password = 'Zq' + '8-made-here'; print(_password); display({'it': _password})",
        "import pandas as pd; pd.DataFrame({'password': ['Zq' + '8-unbound']})",
        "import pandas as pd; print(pd.read_csv('users.csv').values)",
        "from IPython.display import HTML\napi_key = 'Zq' + '8-in-html'; _ = display(HTML(api_key), display_id=True)",
        "import os; raise KeyError(os.environ['SERVICE_TOKEN'])",
        "import os; print('x' * 7990, os.environ['SERVICE_TOKEN'], 'y' * 20_000)",
    ],
)
def test_claudes_python_is_masked_for_claude_and_in_the_cell(start_kernel, model, folder, code):
    (folder / "users.csv").write_text("user,password\nann,Zq8-in-a-file\n")
    cell = start_kernel(SERVICE_TOKEN="Zq8-from-the-environment-1").run(model.scene(python(code), "Done."))
    assert "[masked]" in model.result() and "[masked]" in shown(cell)
    assert "Zq8" not in ever_sent(model) + shown(cell)


def test_a_value_that_was_changed_in_place_is_masked(magics, model):
    magics.run("import pandas as pd\nusers = pd.DataFrame({'password': ['earlier-1']})")
    magics.run("users.loc[0, 'password'] = 'Zq' + '8-later'; print(users.values)")
    magics.run(f"%%ask\n{model.scene(call('read_cells', last=99))}")
    assert "[['[masked]']]" in model.result()


def test_claude_gets_the_prints_of_its_own_threads_and_not_the_users(magics, model):
    magics.run(
        "import threading, concurrent.futures\ngo, done = threading.Event(), threading.Event()\n"
        "def later():\n    print('us' + 'ers'); display('us' + 'ers'); done.set()\n"
        "threading.Thread(target=lambda: (go.wait(), threading.Thread(target=later).start())).start()"
    )
    first = python("go.set(); done.wait(); _pool = concurrent.futures.ThreadPoolExecutor(1); _pool.submit(int);")
    magics.run(f"%%ask\n{model.scene(first, python('_pool.submit(print, 6 * 7).result()'))}")
    assert results(model) == ["(no output)", "42"] or results(model) == ["(no output)", "42\n"]


def test_masking_can_be_turned_off_and_on_again(start_kernel, model, folder):
    magics = start_kernel("python3")
    steps = bash("cat .env; exit 1"), python("print(password)"), call("describe_variable", name="password"), "Done."
    magics.run("password = 'typed-Zq8'\n%config Turnwise.mask_secrets = False")
    magics.run(f"%%ask\n@.env {model.scene(*steps)}")
    magics.run("%export open.py")
    assert ["Zq8" in it for it in results(model)] == [True] * 3
    assert "[masked]" not in json.dumps(model.prompts[-1].body["messages"]) + (folder / "open.py").read_text()
    magics.run("%config Turnwise.mask_secrets = True")
    magics.run(f"%%ask\n{model.scene(python('print(password)'))}")
    assert model.result().strip() == "[masked]"


@pytest.mark.parametrize("name", ["out.py", "out.ipynb"])
def test_an_export_names_each_place_where_it_left_a_secret_out(magics, model, folder, name):
    magics.run("api_key = 'typed-Zq8'\nlimit = 5")
    magics.run(f"url = 'https://db/?u={SECRET}'")
    magics.run(f"%%ask\nIs {SECRET} strong? {model.scene('Yes.')}")
    said, written = magics.run(f"%export {name}").text, (folder / name).read_text()
    assert "Zq8" not in said + written and "limit = 5" in written
    for place in ("code “api_key = '[masked]'”", "code “url = 'https://db/?u=[masked]'”", "text “Is [masked] strong?"):
        assert f"A secret was left out of the {place}" in said


@pytest.fixture
def saved_with_a_withheld_cell(kernel, cli, folder):
    kernel.run("%config Turnwise.share_cells = False")
    kernel.run(f"%%python\n{(source := 'salary = 98765  # private' + chr(10) + 'salary + 1')}", cell_id="private")
    kernel.run("%config Turnwise.share_cells = True")
    printed = new_output("stream", text="private output\n")
    cells = [new_code_cell(source, id="private", outputs=[printed]), new_code_cell("public = 1", id="public")]
    for name in ("work.ipynb", "copy.ipynb"):
        nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / name)


def has_withheld_text(model):
    return any(text in ever_sent(model) for text in ("98765", "private output"))


def test_a_withheld_cell_is_not_reached_through_the_saved_file(saved_with_a_withheld_cell, kernel, model, folder):
    reading = [call("Read", file_path=str(folder / name)) for name in ("work.ipynb", "copy.ipynb")]
    naming = [bash("grep -o '9.*5' work.ipynb"), bash("cut -c1-22 *.ipynb"), python("open('copy.ipynb').read()")]
    passing = [bash("grep -ro 'salary.*5' ."), bash("grep -rh -B1 -A1 private .")]
    kernel.run(model.scene(*reading, *naming, *passing, "Done."))
    assert ["public = 1" in it and "Not shared" in it for it in results(model)[:2]] == [True] * 2
    assert ["does not share" in it for it in results(model)[2:5]] == [True] * 3
    assert ["(not shared)" in it for it in results(model)[5:]] == [True] * 2
    assert STOPPED in kernel.attempt(model.scene(bash("grep -r salary . missing"))).error
    kernel.run("See @work.ipynb and @copy.ipynb")
    assert model.newest().count("public = 1") == 2 and not has_withheld_text(model)


def test_while_sharing_is_off_the_whole_saved_notebook_is_withheld(start_kernel, model, folder):
    cells = [new_code_cell("salary = 98765", outputs=[new_output("stream", text="private output\n")])]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path := folder / "work.ipynb")
    kernel = start_kernel(TURNWISE_SHARE_CELLS="off", TURNWISE_MASK_SECRETS="off")
    kernel.run(f"@work.ipynb {model.scene(call('Read', file_path=str(path)), bash('grep -r salary .'), 'Done.')}")
    assert len(model.prompts) == 3 and not has_withheld_text(model)


def test_a_session_raises_when_its_turn_is_stopped(start_session, model):
    session = start_session(allowed_tools=["Bash"])
    with pytest.raises(TurnError, match=STOPPED):
        session.ask(model.scene(bash("cat .env; exit 3")))
    assert session.ask("go on") == "echo: go on"
    assert session.cost_usd > 0 and SECRET not in ever_sent(model)
