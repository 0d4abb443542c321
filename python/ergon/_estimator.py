"""What every estimator does with its model."""

import html
import json
from collections.abc import Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ergon import _core
from ergon._frames import Array
from ergon._notices import VerdictWarning, listening, warn
from ergon._parameters import Parameter, plain, seed_of, threads_of
from ergon._report import Report


class Estimator(BaseEstimator):
    _parameters: ClassVar[list[Parameter]]
    random_state: Any
    n_jobs: int | None
    verbose: bool

    description_: dict[str, Any]
    """What ``ergon info --json`` prints: the columns, the settings, the summary and the verdict."""
    verdict_: str
    """How the fit went, and how far to trust it."""

    if TYPE_CHECKING:

        def __init__(self, *first: Any, **parameters: Any) -> None: ...

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model file that the ergon program or ``save`` wrote."""
        handle = _core.load(fspath(path))
        if not cls._suits(json.loads(handle.describe())):
            raise ValueError(f"{path} cannot be a {cls.__name__}. Try ergon.load.")
        return cls._holding(handle)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which the ergon program and ``torch.jit.load`` read too."""
        self._model().save(fspath(path))

    @classmethod
    def _suits(cls, description: dict[str, Any]) -> bool:
        raise NotImplementedError

    @classmethod
    def _holding(cls, handle: _core.Handle) -> Self:
        estimator = cls()
        estimator._hold(handle)
        saved = estimator.description_["settings"].get("python", {}).get("parameters", {})
        estimator.set_params(
            **{own.name: saved[own.name] for own in cls._parameters if own.name in saved}
        )
        estimator._describe_loaded()
        return estimator

    def _describe_loaded(self) -> None:
        """Work out from the model file what `fit` would have learnt from its data."""

    def _hold(self, handle: _core.Handle) -> None:
        self._handle = handle
        self.description_ = json.loads(handle.describe())
        self.verdict_ = self.description_.pop("findings")

    def _keep_fitted(self, handle: _core.Handle, **facts: Any) -> None:
        """Take a new model, and note in it what ``ergon.load`` needs to give this back."""
        parameters = {
            own.name: plain(own.option, value)
            for own in self._parameters
            if (value := getattr(self, own.name)) is not own.default
            and (own.job or (own.name == "random_state" and isinstance(value, int)))
        }
        role = {"estimator": type(self).__name__, "parameters": parameters, **facts}
        handle.note_role(json.dumps(role, default=str))
        self._hold(handle)
        if not self.description_["verdict"]["sound"]:
            warn([self.description_["verdict"]["text"]], VerdictWarning)

    def _model(self) -> _core.Handle:
        check_is_fitted(self)
        self._handle.threads = threads_of(self.n_jobs)
        return self._handle

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_handle")

    def _seed(self, random_state: Any = None) -> int:
        """From a call's own state, or else the estimator's."""
        return seed_of(self.random_state if random_state is None else random_state)

    def _options(self, job: str) -> dict[str, Any]:
        values = {
            own.option: plain(own.option, getattr(self, own.name))
            for own in self._parameters
            if own.job == job and getattr(self, own.name) is not None
        }
        return values if job in ("read", "format") else values | {"seed": self._seed()}

    def _report(self, table: object = None, images: Sequence[Array] = ()) -> Report:
        with listening(self.verbose) as listener:
            return Report(self._model().report(type(self).__name__, table, images, listener))

    def _export(self, path: str | PathLike[str], namespace: str, size: Sequence[int] = ()) -> None:
        with listening() as listener:
            self._model().export(fspath(path), namespace, size, listener)

    def _repr_html_inner(self) -> str:
        verdict = f"<pre>{html.escape(self.verdict_)}</pre>" if hasattr(self, "verdict_") else ""
        return str(super()._repr_html_inner()) + verdict

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] = self._repr_html_inner()
        elif hasattr(self, "verdict_"):
            bundle["text/plain"] += "\n" + self.verdict_
        return bundle
