"""XGBoost and SciPy take most of a second to import. That time can pass while the server works.

So the modules that a worker starts with import them only where they are used, inside `with IMPORTING`.
"""

import importlib
import threading
from contextlib import suppress

# SciPy's modules import each other in circles, so two threads that import it at once can find one half made.
IMPORTING = threading.RLock()


def import_meanwhile(*modules: str) -> None:
    """In this order, in a thread of their own."""

    def load() -> None:
        for module in modules:
            with suppress(Exception), IMPORTING:  # whoever needs the module meets the error again
                importlib.import_module(module)

    threading.Thread(target=load).start()
