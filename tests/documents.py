"""Take code blocks out of the docs, so that tests run what readers see."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def documented(page, heading, language):
    """Return the first code block in this language under a heading of the docs."""
    return re.search(rf"## {heading}\n.*?```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)[1]


def commands(script):
    """Return the arguments of each `tetra-study` line of a script."""
    return re.findall(r"^tetra-study (.*?)(?: +#.*)?$", script.replace("\\\n", " "), re.M)


def follow(cli, script, **replacements):
    """Run a script's commands, except its downloads, and return what they print."""
    for word, own in replacements.items():
        script = script.replace(word, own)
    return [cli(line) for line in commands(script) if not line.startswith(("models", "data fetch"))]
