"""Progress and notices from the library."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import sklearn

_CALLERS = (str(Path(__file__).parent), str(Path(sklearn.__file__).parent))


class ErgonWarning(UserWarning):
    """Something that Ergon assumed or left out, or a reason to doubt a result."""


def warn(notices: Iterable[str]) -> None:
    for notice in dict.fromkeys(notices):
        warnings.warn(notice, ErgonWarning, stacklevel=2, skip_file_prefixes=_CALLERS)


@contextmanager
def listening(verbose: bool = False) -> Iterator[Callable[[str, int, int, str], None]]:
    """Give a listener for the library. Its notices become warnings when the work has ended."""
    notices: list[str] = []

    def listen(stage: str, done: int, total: int, notice: str) -> None:
        if notice:
            notices.append(notice)
        elif verbose and stage:
            count = f"{done}/{total}" if total else done or ""
            print(f"\r{stage} {count}".ljust(40), end="", file=sys.stderr, flush=True)

    try:
        yield listen
    finally:
        if verbose:
            print("\r".ljust(40), end="\r", file=sys.stderr, flush=True)
    warn(notices)
