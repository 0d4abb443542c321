"""Estimators' parameters, made from the library's table of options."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ergon import _core

_LISTS = {"hidden", "bounds", "categorical", "continuous"}


class Parameter(NamedTuple):
    name: str
    help: str
    default: Any = None
    job: str = ""  # Whose option it is, if it is one.
    option: str = ""


COMMON = [
    Parameter("random_state", "Seeds every random choice. An integer is the program's --seed"),
    Parameter("n_jobs", "How many threads to compute on; by default the cores that it may use"),
    Parameter("verbose", "Whether to show progress", False),
]


def options(
    job: Literal["train", "read", "format", "tag", "watch"],
    *,
    only: Iterable[str] = (),
    but: Iterable[str] = (),
    names: Mapping[str, str] | None = None,
) -> list[Parameter]:
    """Some rows of the table, with any other `names` that Python knows them by."""
    return [
        Parameter((names or {}).get(option, option), summary, default, job, option)
        for option, summary, default in _core.options(job)
        if (not only or option in only) and option not in (*but, "seed")
    ]


def takes[Class: type](*groups: list[Parameter], positional: int = 0) -> Callable[[Class], Class]:
    """Give a class these parameters, in the signature that scikit-learn reads.

    All but the first few, which are `positional`, need their keywords.
    """
    parameters = [parameter for group in (*groups, COMMON) for parameter in group]
    signature = inspect.Signature(
        [
            inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
            *(
                inspect.Parameter(
                    own.name,
                    inspect.Parameter.POSITIONAL_OR_KEYWORD
                    if place < positional
                    else inspect.Parameter.KEYWORD_ONLY,
                    default=own.default,
                )
                for place, own in enumerate(parameters)
            ),
        ]
    )

    def decorate(cls: Any) -> Any:
        def __init__(self: object, *first: Any, **given: Any) -> None:
            bound = signature.bind(self, *first, **given)
            bound.apply_defaults()
            vars(self).update({own.name: bound.arguments[own.name] for own in parameters})

        __init__.__signature__ = signature  # type: ignore[attr-defined]
        __init__.__qualname__ = f"{cls.__name__}.__init__"
        cls.__init__ = __init__
        cls._parameters = parameters
        cls.__doc__ = inspect.cleandoc(cls.__doc__ or "") + "\n\nParameters\n----------\n"
        for own in parameters:
            cls.__doc__ += f"{own.name} : default={own.default!r}\n"
            cls.__doc__ += textwrap.indent(textwrap.fill(own.help + ".", 92), "    ") + "\n"
        return cls

    return decorate


def plain(option: str, value: Any) -> Any:
    """As the library takes it."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if option == "bounds" and isinstance(value, Mapping):
        return [
            f"{name}={'' if low is None else low}:{'' if high is None else high}"
            for name, (low, high) in value.items()
        ]
    if option in _LISTS:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return [plain("", one) for one in (value if several else [value])]
    return value


def seed_of(random_state: Any) -> int:
    if not isinstance(random_state, Integral):
        return int(check_random_state(random_state).randint(2**31))
    if not 0 <= int(random_state) < 2**64:
        raise ValueError(f"random_state is {random_state}, but it must be from 0 to 2**64 - 1.")
    return int(random_state)


def threads_of(n_jobs: Any) -> int | None:
    if n_jobs is None or n_jobs == -1:
        return None
    count = int(n_jobs) if isinstance(n_jobs, Integral) else 0
    if not 0 < abs(count) <= 1024:
        raise ValueError(f"n_jobs is {n_jobs!r}, but it must be None, -1 or a number of threads.")
    return count if count > 0 else max(1, len(os.sched_getaffinity(0)) + 1 + count)
