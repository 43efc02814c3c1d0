"""One notion of a secret, in text, in variables and in what is remembered of them."""

import ast
import collections
import configparser
import dataclasses
import io
import os
import types
from unittest import mock

import dotenv
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import layouts
from turnwise._cli.project import Project, grant_trust
from turnwise._namespace.describe import describe, summary
from turnwise._namespace.secret_search import learn_from
from turnwise._secrets import MASK, holds_secret, learn_from_code, mask, mask_json, masking, sources
from turnwise._secrets.known import KnownValues

HEX = "9f86d081884c7d659a2feaa0c55ad015"
# The secret is between « and ».
SECRETS = [
    'db_pass = "«swordfish»"',
    "password = '«hunter2»'",
    'auth = ("bob", "«swordfish»")',
    'auth = (\n    user,  # from above\n    "«swordfish»",\n)',
    'requests.get(url, auth=HTTPBasicAuth("bob", "«swordfish»"))',
    'server.login("bob", "«swordfish»")',
    'user, password = "bob", "«swordfish»"',
    'PASSWORD   =   r"«two words»"',
    'password: str | None = "«it\'s \\"so\\"»"',
    'secret_key = """«one\ntwo»"""',
    'api_key = (\n    "«abc»"\n    "«def»"\n)',
    'connect(host="db", passwd="«pässwörd»")',
    'os.environ["DB_PASSWORD"] = "«swordfish»"',
    'os.getenv("DB_PASSWORD", "«swordfish»")',
    'reader.option("password", "«swordfish»")',
    "{'user': 'bob', 'apiKey': '«swordfish»'}",
    '"{\\"password\\": \\"«swordfish»\\"}"',
    '{"Authorization": "Basic «Ym9iOmh1bnRlcjI=»"}',
    "curl -H 'Authorization: Bearer «abcdef0123456789»'",
    f'token = "«{HEX}»"',
    f'WEATHER_KEY = "«{HEX}»"',
    'GITHUB_TOKEN = "«swordfish»"',
    "----> 1 password = '«hunter2»'; 1 / 0",
    "Bob's line was password = '«hunter2»'",
    "password = '«cut off in the mid»",
    "HOME=/root\r\nDB_PASSWORD=«hunter2»\r\nPWD=/tmp/a1",
    "PGPASSWORD=«a&b;c,d»",
    "%env DB_PASSWORD=«swordfish»",
    "%env DB_PASSWORD «swordfish»",
    "!mysql --password «swordfish» -u bob",
    "'host=db password=«swordfish» user=bob'",
    "!mysql -u bob -p«swordfish» sales",
    "os.system(\"mysqldump -h db -P3306 -p'«two words»' sales\")",
    "Server=db;Uid=bob;Pwd=«hunter2»;",
    "Server=db;UID=bob;PWD=«swordfish»;",
    'pyodbc.connect(server="db", uid="bob", pwd="«swordfish»")',
    'user = "bob"\npwd = "«swordfish»"',
    "https://example.com/?api_key=«swordfish»&page=2",
    "postgres://me:«p@ss%21»@host/db",
    "db:\n  password: «swordfish»\n  port: 5432",
    "[db]\npassword = «hunter2»",
    "https://hooks.slack.com/services/T024BE7LD/B0123ABCD/«Zq8sEcReTv4lueXXyyZZaabb»",
    "https://discord.com/api/webhooks/1234567890/«Zq8sEcReTv4lue-XXyyZZaabb_Zq8s»?wait=true",
    "https://account.blob.example/c/a.csv?sv=2024&sig=«Zq8sEcReTv4lue%2BXXyyZZ%3D»&sp=r",
    f"https://«{HEX}»@o1.ingest.example/42",
    "OrderedDict([('HOST', 'db'), ('DB_PASSWORD', '«swordfish»')])",
    'user,password,age\r\nbob,«swordfish»,41\r\neve,"«a,b»",9\r\nkim,,7',
    "user;Password\nbob;«swordfish»",
    "user\tpassword\nbob\t«swordfish»",
    "| user | password |\n|:-----|:---------|\n| bob  | «swordfish» |\n\n| a | b |",
    " id | password_hash \n----+---------------\n  1 | «5f4dcc3b»\n(1 row)",
    "user                bob\npassword    «two words»\nName: 0, dtype: object",
    "My password is «hunter2».",
    "CREATE SECRET (TYPE s3, KEY_ID 'an-id', SECRET '«wJalrXUtnFEMI/K7MDENG»')",
    "create user bob with password '«swordfish»'; ALTER USER eve IDENTIFIED BY '«hunter2»'",
    "mssql+pyodbc:///?odbc_connect=UID%3Dbob%3BPWD%3D«sword%21fish»%3BServer%3Ddb",
    "jdbc:oracle:thin:scott/«swordfish»@db:1521/sales",
    "use «sk-ant-x1x1x1x1x1x1x1x1x1x1» here",
    "«-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4\nMIIE\n-----END RSA PRIVATE KEY-----»",
]
ORDINARY = [
    'JOIN_KEY = "customer_id"',
    'SORT_KEY = "revenue"',
    'TARGET_KEY = "sales_2024_q1"',
    f"{{'CUSTOMER_KEY': '{HEX}'}}",
    'S3_KEY = "exports/2024q1/part0001.csv"',
    "token = 'running'",
    "token = 'covid19'; pad_token = '<pad>'",
    "p = 1; url = f'db://me:{p}@host'",
    '"db://me:" + p + "@host", "db://me:%s@host", postgresql://user:password@host',
    "http://localhost:8888?mail=a@example.com",
    "max_tokens=100",
    "sorted(rows, key=len), df.sort_values(key='name')",
    "   token  CUSTOMER_KEY\n0  the    1001",
    'df[["password", "email"]].rename(columns={"password": "PASSWORD"})',
    'df.rename(columns={"user": "name", "password": "hashed"})',
    'df.agg({"password": "count"})',
    "password    object\n  password: int64, 0\n{'password': 1523}",
    'password = getpass("Password: ")',
    'password = input("Your password: "); name = "bob"',
    'print("password:", password, "and so on")',
    'password = os.environ["DB_PASSWORD"]; api_key = os.getenv("OPENAI_API_KEY")',
    "connect(password=password, api_key=settings.key2)",
    "connect(\n    user=user,\n    password=typed\n)",
    "def connect(password: str, secret: bytes = None): ...",
    'password = f"{first}{second}"; headers = {"Authorization": f"Bearer {token}"}',
    'api_key = "YOUR_API_KEY"; password = ""; secret = "<secret>"; api_key="..."',
    "export DB_PASSWORD=$PASSWORD",
    "!mysql -u bob -p sales; mysql -p$DB_PASSWORD; mysql -p{password}; find . -print",
    "docker run --name mysql -p3306:3306 mysql",
    "find /var/lib/mysql -name '*.ibd' -print",
    'pwd = "project"',
    "['user' 'password' 'email']",
    "SyntaxError: unexpected token 'else'; print('Your password ', name, 'was refused')",
    "USER=bob\nPWD=/home/bob",
    'connect(uid=uid, pwd=pwd); f"UID={uid};PWD={pwd};"',
    "PWD=/home/bob2\nOLDPWD=/tmp\nSSH_AUTH_SOCK=/tmp/ssh-a1b2c3d4e5f6/agent.1",
    'credentials = "keys/service-account-2024.json"; auth = "oauth2"',
    'qc_pass = "yes"; first_pass = "draft"; has_password = "maybe"; author = "bob1984bob1984"',
    "The password is stored in a vault, and the secret is patience.",
    "sk-learn-compatible-estimators",
    "db_password: str = [masked]",
    "https://docs.example/webhooks/validating-webhook-deliveries https://example.com/a1b2c3d4e5f6a7b8c9d0e1f2",
    "column,type\npassword,varchar\nemail,citext",
    " Column | Type\n--------+-----\n password | citext\n email | citext",
    "word,password\nspam,0.25\nham,3",
    "name,Did you forget your password\nbob,sometimes",
    "connect(\n    host, user, password,\n    port, name, timeout,\n)",
    "SELECT id, password\nFROM users, orders",
    "def f():\n    return password\n    assert whatever",
    "user        120000\npassword    119998\ndtype: int64",
    "password    string[pyarrow]\nusername             object",
    'columns = [("password", "email"), ("secret", "other")]',
]


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(masking, "_known", KnownValues())
    with mock.patch.dict(os.environ, clear=True):
        yield


def learn(variables):
    learn_from(variables.items())


def unmarked(text):
    return text.replace("«", "").replace("»", "")


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_is_masked_and_nothing_around_it(marked):
    first, *rest = marked.split("«")
    assert mask(unmarked(marked)) == first + "".join(MASK + part.partition("»")[2] for part in rest)
    assert holds_secret(unmarked(marked))


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_code_and_data_raise_no_alarm(text):
    assert (mask(text), holds_secret(text)) == (text, False)


@given(st.lists(st.sampled_from([*map(unmarked, SECRETS), *ORDINARY, *"'\"\\\n =(,", MASK]), max_size=6).map("".join))
def test_masking_twice_is_masking_once(text):
    learn({"password": "a'b\"c d", "secret": "masked"})
    assert not holds_secret(mask(text))
    assert holds_secret(text) == (mask(text) != text)


@pytest.mark.parametrize(
    ("code", "is_secret"),
    [
        ('db_pass = "swordfish"', True),
        ('auth = ("bob", "swordfish")', True),
        (f'token = "{HEX}"', True),
        ('config = {"db": {"password": "swordfish"}}', True),
        ("password = 20241225", True),
        ('JOIN_KEY = "customer_id"', False),
        ('token = "running"', False),
        ('password = ""', False),
        ('row = {"token": "the", "CUSTOMER_KEY": 1001}', False),
    ],
)
def test_a_variable_is_masked_exactly_when_its_code_is(code, is_secret):
    name, _, value = code.partition(" = ")
    assert holds_secret(code) is is_secret
    assert (MASK in describe(name, ast.literal_eval(value)).text) is is_secret


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_tokens_or_keys_is_data(library):
    frame = library.DataFrame({"token": ["running", HEX], "CUSTOMER_KEY": [1001, 1002], "password": ["swordfish"] * 2})
    text = describe("frame", frame).text
    assert f"'running' | 1001 | {MASK}" in text
    assert f"'{HEX}' | 1002 | {MASK}" in text
    assert MASK not in describe("token", frame["token"]).text + summary("token", frame["token"])


@dataclasses.dataclass
class Settings:
    api_key: str


def test_a_known_value_is_masked_wherever_it_turns_up(folder):
    os.environ.update(DB_PASSWORD="from-env", DATABASE_URL="db://me:in%20url1@host", PWD="/home/bob2")
    variables = {"db_pass": "p@ss w\\rd", "auth": ("bob", "swordfish"), "JOIN_KEY": "customer_id"}
    learn(variables | {"config": {"db": Settings("nested-1")}})
    learn_from_code("connect(password='typed-in')")
    sources.learn_from_surroundings(os.environ, folder)
    learn({})  # the variables have gone, but an output may still hold their values
    for value in ("from-env", "in url1", "p@ss w\\rd", "p@ss w\\\\rd", "p%40ss+w%5Crd", "swordfish", "nested-1"):
        assert mask(f"failed for {value}!") == f"failed for {MASK}!"
    assert mask("typed-in customer_id /home/bob2 swordfishes") == f"{MASK} customer_id /home/bob2 swordfishes"


def test_a_value_that_would_turn_up_by_chance_is_masked_only_beside_its_name():
    learn({"password": "postgres", "db_pass": "test", "api_key": "654321"})
    assert not holds_secret("a test of postgres gave 0.654321")
    assert holds_secret("password = 'postgres'")


def test_learning_runs_none_of_the_users_code():
    ran = []

    class Trap(dict):
        __module__ = "__main__"

        def __getattribute__(self, name):
            ran.append(name)

        def __iter__(self):
            ran.append("iter")

    class Lazy:
        __dict__ = property(lambda _: ran.append("__dict__"))
        password = property(lambda _: ran.append("password"))

    circle = [None] * 2000
    circle[:] = [circle] * 2000
    learn({"trap": Trap(password="in-a-trap"), "password": Lazy(), "circle": circle, "endless": iter(int, 1)})
    assert (mask("in-a-trap"), ran) == (MASK, [])


VALUE = "Zq8/s&Ec'Re\"T v4é"


class Slotted:
    __slots__ = ("_api_key", "unset")

    def __init__(self):
        self._api_key = VALUE


def parsed_ini():
    (parser := configparser.ConfigParser()).read_dict({"db": {"password": VALUE}})
    return parser


HOLDERS = {
    "dotenv_values": lambda: dotenv.dotenv_values(stream=io.StringIO(f"A=1\nDB_PASSWORD={VALUE}")),
    "a large dict": lambda: dict.fromkeys(range(50_000)) | {"password": VALUE},
    "a ChainMap": lambda: collections.ChainMap({}, {"password": VALUE}),
    "a UserDict": lambda: collections.UserDict(password=VALUE),
    "a read-only view": lambda: types.MappingProxyType({"password": VALUE}),
    "a ConfigParser": parsed_ini,
    "a named tuple": lambda: collections.namedtuple("Login", "user password")("bob", VALUE),
    "slots": Slotted,
    "a class": lambda: type("Config", (), {"__module__": "__main__", "SECRET_KEY": VALUE}),
    "a SecretStr": lambda: pydantic.SecretStr(VALUE),
    "a session": lambda: types.SimpleNamespace(auth=("bob", VALUE)),
    "the last of many records": lambda: [{"password": f"other-{n}"} for n in range(3000)] + [{"password": VALUE}],
    "beside a long list": lambda: {"rows": [[n] for n in range(10_000)], "db": {"login": {"password": VALUE}}},
    "under the name of the whole": lambda: {"passwords": {"bob": VALUE}},
    "a pandas column": lambda: pd.DataFrame({"User Password": ["other-1"] * 20_000 + [VALUE]}),
    "two columns of one name": lambda: pd.DataFrame([["other-1", VALUE]], columns=["password"] * 2),
    "a column of two levels": lambda: pd.DataFrame({("db", "password"): [VALUE]}),
    "an index": lambda: pd.DataFrame({"password": [VALUE], "n": [1]}).set_index("password"),
    "a row": lambda: pd.Series({"user": "bob", "password": VALUE}),
    "a frame in a dict": lambda: {"sheet": pd.DataFrame({"password": pd.Categorical([VALUE])})},
    "a polars column": lambda: pl.DataFrame({"pwd": [None, VALUE.replace(" ", "")], "api_key": [None, VALUE]}),
    "an Arrow column": lambda: pa.table({"password": [VALUE]}),
    "a structured array": lambda: np.array([(1, VALUE)], [("id", int), ("password", "U40")]),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_value_is_learnt_from_whatever_holds_it(holder):
    assert not holds_secret(VALUE)
    learn({"it": HOLDERS[holder]()})
    assert mask(f"got {VALUE}!") == f"got {MASK}!"


def users(library=pd):
    passwords = [VALUE, "Zq8sEcReT" + "v4lue" * 20, "Zq8sEcReTswordfish"]
    return library.DataFrame({"user": ["ann", "bob", "eve"], "password": passwords, "age": [31, 42, 53]})


RESHAPED = [
    *("df.head()", "df.iloc[0]", "df.values", "df.T", "df.melt()", "df.stack()", "df.describe(include='all')"),
    *("df.to_dict('records')", "df.to_csv()", "df.to_json()", "df.to_html()", "df.to_string(header=False)"),
    *("df.rename(columns=str.__len__)", "df.groupby('password').size()", "df.password.value_counts()"),
    *("df.password.str.upper()", "df.password.str[:14].tolist()[1:]", "df.user + df.password", "df.sum()"),
    *("df.password.str.encode('utf-8').tolist()", "list(df.itertuples(name=None))", "df.to_records()"),
    "pl.from_pandas(df).rename({'password': 'p'})",
]


@pytest.mark.parametrize("expression", RESHAPED)
def test_a_column_stays_masked_however_it_is_reshaped(expression):
    learn({"df": (df := users())})
    text = str(eval(expression, {"df": df, "pl": pl}))
    assert "zq8" in text.lower()
    assert "zq8" not in mask(text).lower()


@pytest.mark.parametrize("show", [str, lambda it: it.set_index("user"), lambda it: it.iloc[2], lambda it: it.to_csv()])
def test_a_table_that_no_variable_holds_is_masked_by_its_heading(show):
    masked = mask(str(show(users())))
    assert "Zq8" not in masked
    assert "eve" in masked and "53" in masked


def test_a_polars_table_is_masked_by_its_heading():
    masked = mask(str(users(pl)))
    assert "Zq8" not in masked
    assert all(word in masked for word in ("eve", "53", "str", "i64"))


def test_a_long_column_masks_its_own_values_and_no_others():
    learn({"df": pd.DataFrame({"password": [f"pw-{n:06}x" for n in range(5000)], "secret": range(200_000, 205_000)})})
    text = "pw-004999x pw-005000x PW-000001X 204999 204999.0 204999.5 1204999 205000"
    assert mask(text) == f"{MASK} pw-005000x {MASK} {MASK} {MASK}.0 204999.5 1204999 205000"


def test_ordinary_values_are_not_learnt():
    frame = pd.DataFrame({"token": [HEX], "CUSTOMER_KEY": [HEX], "qc_pass": ["passed"], "password": [0.123456789]})
    learn({"df": frame, "counts": {"password": 123_457}, "tokens": [HEX], "numpy": np, "os": os, "keys": {"a": HEX}})
    assert not holds_secret(f"{HEX} passed 0.123456789 123457")


@pytest.mark.parametrize("name", [".env", ".env.local", "prod.env", ".envrc", "../.env"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_folders_env_files_are_read(folder, name, encoding):
    (inner := folder / "reporting").mkdir()
    sources.learn_from_surroundings({}, inner)
    lines = ['export DB_PASS = "two words" # note', "TOKEN=plainword", f"SALT={HEX}", "URL=db://me:in-a-url@host/db"]
    lines += ["DB_HOST=db.internal", "BUCKET=acme-prod-2024", "JOIN_KEY=customer_id", "PG_PASSWORD=reporting", "?!"]
    (inner / name).write_bytes("\r\n".join(lines).encode(encoding))
    sources.learn_from_surroundings({}, inner)
    assert mask(f"two words, plainword, {HEX}, in-a-url") == ", ".join([MASK] * 4)
    assert not holds_secret("db.internal acme-prod-2024 customer_id reporting")


def test_a_file_that_code_names_is_searched(folder):
    (folder / "my users.csv").write_text('\ufeffuser;Password\nbob;"in;a;column"\n')
    (folder / "db.yaml").write_text("password: in-yaml-1\nsecret: patience\n")
    (folder / ".claude").mkdir()
    (folder / ".claude/login.json").write_text('{"accessToken": "never-read-1"}')
    os.mkfifo(folder / "pipe")
    named = sources.files_named("""python -c "read('my users.csv')" | cat *.yaml pipe .claude/login.json""", folder)
    sources.learn_from_files(named, folder)
    assert mask("in;a;column in-yaml-1 patience never-read-1") == f"{MASK} {MASK} patience never-read-1"


@pytest.mark.parametrize(
    ("above", "is_heading"), [("sep=,\r\n", True), ("Staff,,\n\nAs of May\n", True), ("column,type,note\n", False)]
)
def test_a_title_may_stand_above_a_files_heading(folder, above, is_heading):
    (file := folder / "staff.csv").write_text(f"{above}user,password,team\nbob,under-title-1,a\n")
    sources.learn_from_files([file], folder)
    assert (mask("under-title-1") == MASK) is is_heading


def test_json_keeps_its_shape_and_its_pictures():
    learn({"password": "AAAA1AAA"})
    picture = "AAAA1AAA" * 1000
    given = {"rows": [{"api_key": "unknown-1", "n": 1, "note": "AAAA1AAA"}], "data": picture}
    assert mask_json(given) == {"rows": [{"api_key": MASK, "n": 1, "note": MASK}], "data": picture}


def test_a_trusted_subfolders_instructions_that_gain_a_secret_call_for_a_new_cli(env, folder):
    layouts.write(folder, {".claude/settings.json": {"env": {"A": "1"}}, "sub/CLAUDE.md": "Be brief."})
    grant_trust(folder, env)
    (project := Project.read(folder, env, masks=True)).callbacks(())
    (folder / "sub/CLAUDE.md").write_text("Be very brief.")
    assert not project.is_outdated()
    (folder / "sub/CLAUDE.md").write_text("password = Zq8-typed-since")
    assert project.is_outdated()
