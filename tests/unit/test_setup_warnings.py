from turnwise._driver import events as e
from turnwise._session.setup_warnings import server_down


def test_a_servers_error_shows_no_secret():
    assert "hunter2" not in server_down(e.ServerDown("db", needs_login=False), "no route to db://me:hunter2@host").text
