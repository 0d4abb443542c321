"""Scores of tagged sequences, as in ``sklearn_crfsuite.metrics``.

Each ``flat_`` function is scikit-learn's own, on all of the sequences' items together.

>>> flat_accuracy_score([["a", "b"], ["a", "a"]], [["a", "b"], ["b", "a"]])
0.75
"""

from collections.abc import Callable, Iterable
from typing import Any

from sklearn import metrics as _metrics

from ergon.utils import flatten

type _Tags = Iterable[Iterable[str]]


def _flat(metric: Callable[..., Any]) -> Callable[..., Any]:
    def on_items(y_true: _Tags, y_pred: _Tags, labels: Any = None, **options: Any) -> Any:
        if labels is not None:
            options["labels"] = labels
        return metric(flatten(y_true), flatten(y_pred), **options)

    on_items.__name__ = on_items.__qualname__ = f"flat_{metric.__name__}"
    return on_items


flat_accuracy_score = _flat(_metrics.accuracy_score)
flat_precision_score = _flat(_metrics.precision_score)
flat_recall_score = _flat(_metrics.recall_score)
flat_f1_score = _flat(_metrics.f1_score)
flat_fbeta_score = _flat(_metrics.fbeta_score)
flat_classification_report = _flat(_metrics.classification_report)


def sequence_accuracy_score(y_true: _Tags, y_pred: _Tags) -> float:
    """Give the share of sequences whose labels are all right."""
    right = [list(true) == list(found) for true, found in zip(y_true, y_pred, strict=True)]
    return sum(right) / len(right) if right else 0.0
