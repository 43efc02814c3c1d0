import pytest

from turnwise import TurnwiseError
from turnwise._cli.options import checked
from turnwise._notebook.settings import parsed


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("allowed_tools", " run_python, Bash(git log a,b) ,", ("run_python", "Bash(git log a,b)")),
        ("permission_mode", " Accept-Edits ", "acceptEdits"),
        ("effort", "HIGH", "high"),
        ("max_budget_usd", " 1.5", 1.5),
        ("cli_args", "--add-dir 'a b'", ("--add-dir", "a b")),
        ("model", " ", None),
    ],
)
def test_values_are_taken_as_people_type_them(name, typed, value):
    assert checked(name, typed) == value


@pytest.mark.parametrize(
    ("name", "typed"),
    [("effort", "huge"), ("max_budget_usd", "nan"), ("max_budget_usd", 0), ("cli_args", ["--output-format=text"])],
)
def test_a_bad_value_is_named(name, typed):
    with pytest.raises(TurnwiseError, match=f"{name} cannot be"):
        checked(name, typed)


@pytest.mark.parametrize("bad", ["lots", -1, "nan", "inf", True, None])
def test_the_budget_must_be_a_size(bad):
    assert (parsed("undo_memory_mb", " 512 "), parsed("undo_memory_mb", 0.5)) == (512, 0.5)
    with pytest.raises(TurnwiseError, match="number of megabytes"):
        parsed("undo_memory_mb", bad)
