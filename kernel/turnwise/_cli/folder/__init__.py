"""A folder's configuration. The reference is the plain CLI, started in the same folder.

A kernel starts when a notebook is opened, and the CLI would run the folder's hooks and MCP servers right then. So
until the user trusts the folder, the CLI is told to ignore all of it, and is handed back the parts that run nothing.
Choosing by what the folder holds at the start would fail: a CLI that may read it also loads files that appear later.

    reading       disk, places, settings, state, arguments, patterns, markdown
    restrictions  restrictions, policy
    instructions  instructions, standins, subfolders, exclusions, masked
    trust         inventory, scripts, listing, trust, trust_format_1
    the result    snapshot, and from it handover, callbacks and cautions
"""
