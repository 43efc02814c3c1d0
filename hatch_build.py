"""Adds the JupyterLab extension to the wheel. It only copies files, so installing needs no Node."""

import runpy
import shutil
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AddLabExtension(BuildHookInterface):
    def initialize(self, version, build_data):
        layout = runpy.run_path(str(Path(self.root, "kernel/turnwise/_setup/labextension.py")))
        self._scratch = tempfile.mkdtemp()
        folder = layout["write"](Path(self._scratch), self.metadata.version)
        build_data["shared_data"][str(folder)] = f"share/jupyter/labextensions/{folder.name}"

    def finalize(self, version, build_data, artifact_path):
        shutil.rmtree(self._scratch)
