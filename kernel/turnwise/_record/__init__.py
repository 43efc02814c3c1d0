"""What happened in this kernel. Replay, undo, export, resume, rewind and check read it, and it knows none of them.

    record           all of this as one object, which is what a feature is given
    turn, cell_run   the two logs: each `Turn`, and each `CellRun`. `output_history` has what cells showed
    outgoing         a message, with all that goes along with it
    watching/        fills in a turn as it happens, from its transcript and around Claude's tools
    changes/         a file for each kind of change: how it is noticed, described and put back. `values/` keeps objects
    facts/           a class for each kind of thing that Claude saw: how it is captured, and how it is checked
    recorded         a turn as a recording stores it
    stored/          the files that outlast the kernel
    names            which names some code binds, changes, reads and reaches

Whatever cannot be kept, or cannot be checked, is named. Nothing here may claim more than it knows.
"""
