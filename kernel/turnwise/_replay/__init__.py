"""`%replay`. A recorded answer is used only while all that it rested on still holds.

command    the magic, which opens a recording
replayer   answers a cell from that, or says why not
finder     which recorded turn answers a question here, and whether its facts still hold
ranking    which of several is most likely the one
context    whether the messages and the cells before it are as they were
playback   shows it again, and runs its Python again
recorder   makes a finished turn into a recorded one
"""
