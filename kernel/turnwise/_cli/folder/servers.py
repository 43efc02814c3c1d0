"""The user's own MCP servers for one folder, from a plain `mcp add`. The CLI drops them with the folder's settings."""

from pathlib import Path

from turnwise._cli.folder.places import MANAGED, Places
from turnwise._cli.folder.settings import JsonFile, lookup
from turnwise._driver.events import Json


def local_servers(places: Places) -> Json:
    """Nothing else is taken from the CLI's state file."""
    if places.disk.is_file(MANAGED / "managed-mcp.json"):  # then only the organisation's servers may run
        return {}
    state = JsonFile.read(Path(places.env.get("CLAUDE_CONFIG_DIR") or places.home, ".claude.json"))
    entry = lookup(state.values, "projects", (places.repository or places.folder).as_posix())
    servers, disabled = lookup(entry, "mcpServers"), lookup(entry, "disabledMcpServers") or ()
    return {name: it for name, it in servers.items() if name not in disabled} if isinstance(servers, dict) else {}
