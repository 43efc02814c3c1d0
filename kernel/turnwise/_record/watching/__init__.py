"""Filling in a turn as it happens.

transcript   `TurnFollower` hears what the CLI says, and ends the turn
calls        `CallWatcher` notes what each call showed Claude, and what it changed outside the notebook
notebook     `NotebookWatcher` stands around Claude's Python and its edits of cells
audit        the files that this Python writes, and the programs that it starts
looks        whether a cell of the user's changed a variable in place, or only looked at it
"""
