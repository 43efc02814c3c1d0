"""`ask_each`: one question over many rows, each in a conversation of its own. Nothing here needs IPython.

call         the arguments, checked
table, columns, row, files   the user's rows, as messages with digests, and the results in the same shape
frames       the results with a column for each field
cache        answers on disk
job          one call: it decides what to ask, checks each answer, and keeps the budget
sheet        what is known of each row so far
progress, script   how far a job has got, and its report outside a notebook
pace         how many rows may be in flight
pool, batches   where requests go: to workers on threads here, or through the user's executor
worker       one lean CLI
"""
