"""A reader's project, made of the files that a guide shows."""

import os
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

DOCS = Path(__file__).parents[2] / "docs"


class Project:
    """A `py` fence is a file, and its first line is a comment with the file's path."""

    def __init__(self, page, folder, **environment):
        self.folder, self.environment = folder, os.environ | environment
        fences = [token.content for token in MarkdownIt().parse((DOCS / page).read_text()) if token.info == "py"]
        self.files = {fence.partition("\n")[0].removeprefix("# "): fence for fence in fences}

    def write(self, path, text=None):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(self.files[path] if text is None else text)

    def python(self, *arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
