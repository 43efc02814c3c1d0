"""What the CLI remembers about one folder in ~/.claude.json. Nothing else is taken from that file."""

from dataclasses import dataclass, field
from pathlib import Path

from turnwise._cli.folder.places import MANAGED, Places
from turnwise._cli.folder.settings import JsonFile, lookup
from turnwise._driver.events import Json


@dataclass(frozen=True)
class CliState:
    """What the user has decided about the folder in a terminal."""

    servers: Json = field(repr=False)  # from a plain `mcp add`. The CLI drops them with the folder's settings
    has_accepted_trust_dialog: bool
    has_approved_outside_imports: bool

    @classmethod
    def read(cls, places: Places) -> "CliState":
        file = JsonFile.read(Path(places.env.get("CLAUDE_CONFIG_DIR") or places.home, ".claude.json"))
        entry = lookup(file.values, "projects", (places.repository or places.folder).as_posix())
        servers, disabled = lookup(entry, "mcpServers"), lookup(entry, "disabledMcpServers") or ()
        if not isinstance(servers, dict) or places.disk.is_file(MANAGED / "managed-mcp.json"):  # it bars all others
            servers = {}
        return cls(
            {name: server for name, server in servers.items() if name not in disabled},
            bool(lookup(entry, "hasTrustDialogAccepted")),
            bool(lookup(entry, "hasClaudeMdExternalIncludesApproved")),
        )
