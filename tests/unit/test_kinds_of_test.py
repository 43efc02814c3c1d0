"""The check that keeps these tests cheap."""

import pytest

import turnwise
from support.kernel import Kernel


def test_a_unit_test_cannot_start_a_cli(started, env, folder):
    with pytest.raises(turnwise.TurnwiseError, match="starts no CLI"), turnwise.Session(cwd=folder) as session:
        session.ask("hello")
    assert started
    started.clear()


@pytest.mark.parametrize("name", ["turnwise", "python3"])
def test_a_unit_test_cannot_start_a_kernel(started, env, folder, name):
    with pytest.raises(PermissionError, match="no kernel"):
        Kernel(name, folder, dict(env))
    assert started.pop()
