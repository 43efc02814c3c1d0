"""Facts about a database that Claude had described. It saw no row, so only the description is compared."""

from turnwise._jupyter.shell import Shell
from turnwise._namespace.describe import describe
from turnwise._namespace.libraries import is_database
from turnwise._namespace.members import NamedTable
from turnwise._record.facts.kind import ABSENT, FactKind, Recheck
from turnwise._record.recorded import Fact, short_digest


class DatabaseFacts(FactKind):
    """Its subject is a variable's name, and after a dot the table that was asked for. For a cell's thread."""

    about = "database"

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def capture(self, name: str, table: str, description: str) -> Fact:
        """It takes what was shown, since a second look could find something else, or wait for a dead server again."""
        _, _, without_the_type = description.partition("\n")
        return Fact(self.about, f"{name}.{table}" if table else name, short_digest(without_the_type))

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        name, _, table = fact.subject.partition(".")
        if self._digest_now(name, table) == fact.digest or recheck.is_out_of_step(name, fact.call):
            return None
        return f"the tables of `{name}` have changed"

    def _digest_now(self, name: str, table: str) -> str:
        if not is_database(database := self._shell.variables().get(name)):
            return ABSENT
        return self.capture(name, table, describe(name, NamedTable(database, table)).text).digest
