import subprocess
import sys

import pytest

from support import machine


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_the_source_is_well_typed_for_other_systems(platform, tmp_path):
    """mypy knows which calls each system lacks."""
    command = [
        sys.executable,
        "-m",
        "mypy",
        f"--platform={platform}",
        f"--cache-dir={tmp_path}",
        "--follow-imports=skip",
    ]
    result = subprocess.run([*command, "kernel/turnwise/_system.py"], cwd=machine.ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
