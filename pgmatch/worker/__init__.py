"""The service loop, and the steps that it runs between the database and the model."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, str, int, int], None]  # matcher, step, done, total
