"""Registering the kernel, so that a Jupyter in another environment can start this interpreter."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager

from turnwise._errors import TurnwiseError
from turnwise._setup import labextension
from turnwise._version import __version__

NAME = "turnwise"


def write(folder: Path) -> None:
    shutil.copytree(Path(__file__).parents[1] / "_kernelspec", folder, copy_function=shutil.copyfile)
    spec = json.loads((folder / "kernel.json").read_text())
    spec["argv"][0] = sys.executable
    (folder / "kernel.json").write_text(json.dumps(spec, indent=2))


def install(prefix: str | None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        write(folder := Path(scratch, NAME))
        try:
            return KernelSpecManager().install_kernel_spec(str(folder), NAME, user=prefix is None, prefix=prefix)
        except OSError as error:
            raise TurnwiseError(f"The kernel could not be installed: {error}.") from None


def install_extension_beside(kernel: Path) -> Path:
    """`kernel` is a folder in some Jupyter's `kernels`."""
    try:
        return labextension.write(kernel.parents[1] / "labextensions", __version__)
    except OSError as error:
        raise TurnwiseError(f"The JupyterLab extension could not be installed: {error}.") from None
