"""Progress and notices from the library."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import sklearn

from ergon import _core

_CALLERS = (
    str(Path(__file__).parent),
    str(Path(sklearn.__file__).parent),
    str(Path(contextlib.__file__).with_suffix("")),
)
# The library's messages name options that only the program, or one estimator, has.
_HINTS = {
    "ignore": "In Python, drop the column from X in place of `ignore`.",
    "time": "In Python, `time` is a parameter of Detector.",
}


class ErgonWarning(UserWarning):
    """Something that Ergon assumed or left out, or a reason to doubt a result."""


class VerdictWarning(ErgonWarning):
    """The verdict on a fitted model has a reservation."""


def in_python(message: str) -> str:
    hints = [hint for option, hint in _HINTS.items() if option in _core.remedies(message)]
    return " ".join([message, *hints])


def warn(notices: Iterable[str], category: type[ErgonWarning] = ErgonWarning) -> None:
    for notice in dict.fromkeys(notices):
        warnings.warn(in_python(notice), category, stacklevel=2, skip_file_prefixes=_CALLERS)


@contextlib.contextmanager
def listening(
    verbose: bool = False, tells: Callable[[str], bool] = lambda code: True
) -> Iterator[Callable[[str, int, int, str, str], None]]:
    """Give a listener for the library.

    The notices whose codes it `tells` become warnings when the work has ended.
    """
    notices: list[str] = []

    def listen(stage: str, done: int, total: int, notice: str, code: str) -> None:
        if notice and tells(code):
            notices.append(notice)
        elif verbose and stage:
            count = f"{done}/{total}" if total else done or ""
            print(f"\r{stage} {count}".ljust(40), end="", file=sys.stderr, flush=True)

    try:
        yield listen
    except ValueError as error:
        error.args = (in_python(str(error)),) if type(error) is ValueError else error.args
        raise
    finally:
        if verbose:
            print("\r".ljust(40), end="\r", file=sys.stderr, flush=True)
    warn(notices)
