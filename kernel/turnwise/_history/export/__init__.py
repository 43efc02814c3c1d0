"""`%export`: the work as a notebook or a script that runs without Turnwise.

history    the cells that this kernel has run
contents   which messages and code go in, and in what order
source     Python, cut where it failed and with Turnwise taken out. It uses answers, literals and plain_python
formats    the two kinds of file
command    the magic
"""
