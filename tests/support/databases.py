"""A small shop, in SQL that SQLite, DuckDB and PostgreSQL all take."""

import signal
import threading

from turnwise._namespace.describe import describe

SHOP = [
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, password TEXT DEFAULT 'A-DEFAULT')",
    'CREATE TABLE "Order Lines" (customer INT REFERENCES customers (id), line INT, PRIMARY KEY (line, customer))',
    "CREATE VIEW emails AS SELECT email FROM customers WHERE email != 'A-FILTER'",
    "INSERT INTO customers VALUES (1, 'A-ROW', 'A-ROW')",
]


def look(value):
    return describe("con", value).text


def assert_shows_the_shop(text):
    parts = [
        "2 tables",
        "1 view",
        "table customers (id INTEGER",
        "NOT NULL",
        'table "Order Lines" (',
        "view emails (email ",
    ]
    parts += ["PRIMARY KEY (line, customer)", "UNIQUE (email)", "FOREIGN KEY (customer) REFERENCES customers (id)"]
    assert [part for part in parts if part.replace(" ", "") not in text.replace(" ", "")] == [], text
    assert "A-" not in text and "masked" not in text, text


def press_stop():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
