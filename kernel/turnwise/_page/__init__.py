"""The kernel's half of the JupyterLab extension. What a page sends is input like any other, and is checked here."""
