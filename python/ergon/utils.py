"""sklearn-crfsuite's helper."""

from collections.abc import Iterable


def flatten[Label](y: Iterable[Iterable[Label]]) -> list[Label]:
    """Give the labels of all the sequences, in one list."""
    return [label for labels in y for label in labels]
