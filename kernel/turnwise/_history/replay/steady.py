"""Output without what differs from one run or one machine to the next."""

import re

# Only what Python, IPython and tqdm write themselves. Any other number could be a result.
_VOLATILE = re.compile(
    r"(?<= at )0x[0-9a-fA-F]+(?=[>,; ])|(?<=<Claude's code )\d+|[^\s\"]{0,200}ipykernel_\d+[/\\]\d+\.py"
    r"|[^\s\"]{0,200}[/\\](?:site|dist)-packages(?=[/\\]\S{1,200}\.py(?:\", line |:)\d)"
    r"|^(?:CPU times: (?:user|total)|Wall time: [\d.]+ ?\w+).*|^.{1,40} per loop \(mean ± std\. dev\..*"
    r"|\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?\w*/\w+[\],]",
    re.MULTILINE,
)


def steady(output: str) -> str:
    return _VOLATILE.sub("~", output)
