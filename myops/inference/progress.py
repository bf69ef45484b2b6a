"""What a user sees while a model compiles: one line of ours, and none of the compilers' remarks."""

import contextlib
import logging
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any

_SECONDS_PER_DOT = 2


class _ForOtherThreads:
    """A stream that drops what the thread that made it writes."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._thread = stream, threading.get_ident()

    def is_another(self, *_: Any) -> bool:
        return threading.get_ident() != self._thread

    def write(self, text: str) -> int:
        return self._stream.write(text) if self.is_another() else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """A failed export prints its whole graph, and torch warns of its own deprecated calls."""
    stream: Any = _ForOtherThreads(sys.stderr)
    names = [name for name in list(logging.root.manager.loggerDict) if name.startswith("torch.")]
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stderr(stream))
        stack.callback(setattr, stream, "_thread", None)  # a new logger may keep the stream
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"torch\b|copyreg|contextlib")
        for logger in map(logging.getLogger, names):
            if not logger.isEnabledFor(logging.INFO):  # as it is under TORCH_LOGS
                logger.addFilter(stream.is_another)
                stack.callback(logger.removeFilter, stream.is_another)
        yield


@contextlib.contextmanager
def shown(what: str) -> Iterator[None]:
    stream, began, has_ended = sys.stderr, time.perf_counter(), threading.Event()
    outcome = "failed"

    def report() -> None:
        print(f"myops.optimize: compiling {what} ", end="", file=stream, flush=True)
        while not has_ended.wait(_SECONDS_PER_DOT):
            print(".", end="", file=stream, flush=True)
        print(f" {outcome} after {time.perf_counter() - began:.0f} s", file=stream, flush=True)

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
        outcome = "done"
    finally:
        has_ended.set()
        reporter.join()
