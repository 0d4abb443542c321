"""A chain CRF, with sklearn-crfsuite's interface."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ergon import _core, metrics
from ergon._estimator import Estimator
from ergon._notices import listening
from ergon._parameters import Parameter, options, takes, threads_of
from ergon._report import Report

type Items = Iterable[Any]
"""A sequence's items. Each is a dictionary of features, or a list of their names."""

_NAMES = {
    "penalty.c1": "c1",
    "penalty.c2": "c2",
    "steps": "max_iterations",
    "all_states": "all_possible_states",
    "all_transitions": "all_possible_transitions",
    "min_frequency": "min_freq",
}
_IGNORED = "num_memories epsilon period delta linesearch max_linesearch keep_tempfiles"

_COUNTS = ("corpus_size", "nonzero_features")  # Notices that warn of nothing.


@takes(
    [Parameter("algorithm", "lbfgs or l2sgd, which have the same optimum. Both run L-BFGS")],
    options("tag", names=_NAMES),
    [Parameter(name, "CRFsuite's, and ignored") for name in _IGNORED.split()],
    positional=1,
)
class CRF(Estimator):
    """Tags sequences. It takes sklearn-crfsuite's features and parameters, and has its optimum.

    >>> words = [[{"word": "the"}, {"word": "cat", "length": 3.0}]] * 5
    >>> CRF(c1=0.1, c2=0.1).fit(words, [["DET", "NOUN"]] * 5).predict_single(words[0])
    ['DET', 'NOUN']
    """

    algorithm: str | None

    def fit(
        self,
        X: Iterable[Items],
        y: Iterable[Sequence[str]],
        X_dev: Iterable[Items] | None = None,
        y_dev: Iterable[Sequence[str]] | None = None,
        sample_weight: Iterable[float] | None = None,
    ) -> Self:
        """Fit to labelled sequences. With ``verbose``, print the accuracy on any held-out ones."""
        if self.algorithm not in (None, "lbfgs", "l2sgd"):
            raise ValueError(f"algorithm is {self.algorithm!r}, but it must be lbfgs or l2sgd.")
        if (X_dev is None) != (y_dev is None):
            raise ValueError("Give both X_dev and y_dev, or neither.")
        with listening(self.verbose, lambda code: code not in _COUNTS) as listener:
            handle = _core.fit_tagger(
                _labelled(X, y, sample_weight),
                self._options("tag"),
                threads_of(self.n_jobs),
                listener,
            )
        self._keep_fitted(handle)
        if self.verbose and X_dev is not None and y_dev is not None:
            print(f"Held-out accuracy: {self.score(X_dev, y_dev):.4f}")
        return self

    def predict(self, X: Iterable[Items]) -> NDArray[np.object_]:
        """Give each sequence's likeliest labels, as a list."""
        return np.fromiter(map(self._model().tag, X), dtype=object)

    def predict_single(self, xseq: Items) -> list[str]:
        """The same for one sequence."""
        return self._model().tag(xseq)

    def predict_marginals(self, X: Iterable[Items]) -> NDArray[np.object_]:
        """Give each sequence's list of dictionaries, with each label's probability at each item."""
        return np.fromiter(map(self.predict_marginals_single, X), dtype=object)

    def predict_marginals_single(self, xseq: Items) -> list[dict[str, float]]:
        """The same for one sequence."""
        labels = self.classes_
        return [dict(zip(labels, item, strict=True)) for item in self._model().marginals(xseq)]

    def score(self, X: Iterable[Items], y: Iterable[Sequence[str]]) -> float:
        """Give the share of items whose label is right."""
        return float(metrics.flat_accuracy_score(y, self.predict(X)))

    def report(self) -> Report:
        """Draw the transitions and the strongest features."""
        return self._report()

    @property
    def classes_(self) -> list[str]:
        """The labels."""
        return self._model().labels()

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        """The weight of each pair of an attribute and a label."""
        features = self._model().features()
        return {(name, label): weight for name, before, label, weight in features if not before}

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        """The weight of each pair of a label and the next."""
        features = self._model().features()
        return {
            (before, label): weight
            for name, before, label, weight in features
            if before and not name
        }

    @property
    def attributes_(self) -> list[str]:
        """The attributes that have a weight."""
        return list(dict.fromkeys(name for name, _ in self.state_features_))

    @property
    def num_attributes_(self) -> int:
        """How many there are."""
        return len(self.attributes_)

    @property
    def size_(self) -> int:
        """The bytes of the model file."""
        return len(self._model().__getstate__())  # type: ignore[arg-type]

    @classmethod
    def _suits(cls, description: dict[str, Any]) -> bool:
        return bool(description["kind"] == "chain")


def _labelled(
    X: Iterable[Items], y: Iterable[Sequence[str]], weights: Iterable[float] | None
) -> Iterator[tuple[Items, Sequence[str], float]]:
    pairs = zip(X, y, strict=True)
    for (items, labels), weight in zip(
        pairs, repeat(1.0) if weights is None else weights, strict=weights is not None
    ):
        if len(labels) or list(items):
            yield items, labels, float(weight)
