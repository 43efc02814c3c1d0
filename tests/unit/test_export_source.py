"""Code that an export has to rewrite keeps what the user wrote in it."""

from turnwise._export.source import Sources
from turnwise._jupyter.failures import FailedStatement


def exported(source, failure=None):
    sources = Sources(lambda it: it, lambda _: False, for_script=True)
    return sources.write(sources.read(source, failure))


def test_a_tool_is_as_it_was_typed_but_for_its_decorator():
    function = '@cache\ndef revenue(year: int):\n    # Finance\'s rule\n    return totals["net", year]  # in euros'
    assert exported(f"@turnwise.tool(\n    read_only=True\n)\n{function}") == function


def test_a_function_that_asks_keeps_its_comments():
    source = """\
def label(text):  # one row
    '''Its
    # label.'''
    # Short ones are noise.
    if len(text) < 5:
        return None  # skipped
    return turnwise.ask(text)"""
    assert (
        exported(source)
        == '''\
# one row
def label(text):
    """Its
    # label."""
    # Short ones are noise.
    if len(text) < 5:
        # skipped
        return None
    return _ask(text)'''
    )


def test_a_statement_that_raised_keeps_its_comments():
    written = exported("for row in rows:\n    # may be empty\n    row[0]", FailedStatement("IndexError", 3))
    assert "    for row in rows:\n        # may be empty\n        row[0]\n" in written
