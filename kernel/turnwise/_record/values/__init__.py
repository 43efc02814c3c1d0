"""Reading and keeping any Python object.

digest     for replay: equal for equal data, in any kernel
checksum   for undo: whether a value has changed, within one kernel
watch      finds all that some code can reach, and keeps a `State` of each part
states, copies, library_state
           the kinds of state: of plain objects, of arrays and frames, and of a library's objects
room, disk where those states may go
kinds, arrays, pickling, size
           what the others need to know about a value
"""
