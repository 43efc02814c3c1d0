"""`%replay`. A recorded answer is used only while all that it rested on still holds.

turn, recording, events, format_2    what is stored. `format_1` reads older files
location, moving                     where that is, and how it follows its notebook
witness, files                       what a turn rests on, as facts
checker, later_edits                 whether those still hold
context, python_cells                whether the messages and cells before it are as they were
finder, ranking, saved, so_far       which recorded turn answers a question here
recorder, playback                   a live turn on its way in, and a recorded one on its way out
replayer, switch                     join these to a cell, and turn them on
"""
