"""A reader's project, made of the files that a guide shows."""

import os
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

DOCS = Path(__file__).parents[2] / "docs"


class Project:
    """A `py` or `jinja` fence is a file, and its first line is a comment with the file's path."""

    def __init__(self, page, folder, **environment):
        self.folder, self.environment = folder, os.environ | environment
        tokens = MarkdownIt().parse((DOCS / page).read_text())
        self.files = {token.content.split()[1]: token.content for token in tokens if token.info in ("py", "jinja")}

    def write(self, path, text=None):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(self.files[path] if text is None else text)

    def python(self, *arguments):
        self.run(sys.executable, *arguments)

    def run(self, *command):
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
