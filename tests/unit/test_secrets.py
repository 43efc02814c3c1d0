"""One notion of a secret, in text, in variables and in what is remembered of them."""

import ast
import dataclasses
import os
from unittest import mock

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnwise import _secrets
from turnwise._namespace.describe import describe, summary
from turnwise._secrets import MASK, holds_secret, learn, mask
from turnwise._secrets.known import KnownSecrets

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
    "My password is «hunter2».",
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
    "USER=bob\nPWD=/home/bob",
    'connect(uid=uid, pwd=pwd); f"UID={uid};PWD={pwd};"',
    "PWD=/home/bob2\nOLDPWD=/tmp\nSSH_AUTH_SOCK=/tmp/ssh-a1b2c3d4e5f6/agent.1",
    'credentials = "keys/service-account-2024.json"; auth = "oauth2"',
    'qc_pass = "yes"; first_pass = "draft"; has_password = "maybe"; author = "bob1984bob1984"',
    "The password is stored in a vault, and the secret is patience.",
    "sk-learn-compatible-estimators",
    "db_password: str = [masked]",
]


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(_secrets, "_known", KnownSecrets())
    with mock.patch.dict(os.environ, clear=True):
        yield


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


def test_a_known_value_is_masked_wherever_it_turns_up():
    os.environ.update(DB_PASSWORD="from-env", DATABASE_URL="db://me:in%20url1@host", PWD="/home/bob2")
    variables = {"db_pass": "p@ss w\\rd", "auth": ("bob", "swordfish"), "JOIN_KEY": "customer_id"}
    learn(variables | {"config": {"db": Settings("nested-1")}}, "connect(password='typed-in')")
    learn({})  # the variables have gone, but an output may still hold their values
    for value in ("from-env", "in url1", "p@ss w\\rd", "p@ss w\\\\rd", "p%40ss+w%5Crd", "swordfish", "nested-1"):
        assert mask(f"failed for {value}!") == f"failed for {MASK}!"
    assert mask("typed-in customer_id /home/bob2 swordfishes") == f"{MASK} customer_id /home/bob2 swordfishes"


def test_a_value_that_would_turn_up_by_chance_is_masked_only_beside_its_name():
    learn({"password": "postgres", "db_pass": "test", "api_key": "654321"})
    assert not holds_secret("a test of postgres gave 0.654321")
    assert holds_secret("password = 'postgres'")


def test_learning_walks_no_data_and_runs_none_of_the_users_code():
    class Trap:
        __module__ = "__main__"

        def __getattribute__(self, name):
            raise AssertionError(name)

        @property
        def __dict__(self):
            raise AssertionError("__dict__")

    circle = {}
    circle["self"] = circle
    large = dict.fromkeys(range(1000)) | {"password": "in-a-dict"}
    learn({"password": Trap(), "large": large, "rows": [{"password": "in-a-list"}], "circle": circle})
    assert not holds_secret("in-a-dict in-a-list")
