"""Settings of the whole process that make a command start sooner. The Python API leaves its caller's process alone."""

import atexit
import gc
import sys
import traceback


def hasten() -> None:
    # Imports make many objects and little garbage, so frequent searches for it are wasted, as is the last one.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A thread that has its answer from the server waits this long for one that is importing.
    sys.setswitchinterval(0.001)
    sys.meta_path.insert(0, _NoScikitLearnForXGBoost())


class _NoScikitLearnForXGBoost:
    """XGBoost imports scikit-learn if it finds it, which takes over a second, for estimators that we never use."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "sklearn":
            importers = [frame.f_globals.get("__name__") for frame, _line in traceback.walk_stack(sys._getframe())]
            if "xgboost.compat" in importers:
                raise ModuleNotFoundError(name, name=name)
