"""What each turn changed, and taking it back.

    values/       watching Python objects: what code can reach, and how each kind is kept and put back
    variables, files, cells   one kind of change each: how it is noticed, described and restored
    ledger        the turns of this kernel, each with its changes
    call_watcher, python_watcher   fill the ledger, from the CLI's tools and from ours
    recorded_calls   what a replayed turn did when it was recorded
    last_turns, command   `%undo`: which turns it means, and taking them back

Whatever cannot be kept, or cannot be checked, is named. Nothing here may claim more than it knows.
"""
