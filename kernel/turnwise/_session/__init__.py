"""A conversation: the driver joined to a living CLI. Nothing here knows of IPython or widgets."""
