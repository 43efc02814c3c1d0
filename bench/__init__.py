"""The benchmark and the README's picture. They use the tests' scripted model, kernel client and browser."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
