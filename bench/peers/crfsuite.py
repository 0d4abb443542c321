"""Fits and tags with python-crfsuite, and prints the seconds as JSON."""

import gzip
import json
import re
import sys
import time
from collections.abc import Iterator

import pycrfsuite

Items = list[dict[str, float]]


def parse(field: str) -> tuple[str, float]:
    if ":" not in field and "\\" not in field:
        return field, 1.0
    match = re.fullmatch(r"((?:\\.|[^:])*)(?::(.*))?", field)
    assert match
    return re.sub(r"\\([:\\])", r"\1", match[1]), float(match[2] or 1)


def read(path: str) -> Iterator[tuple[Items, list[str]]]:
    items: Items = []
    labels: list[str] = []
    with gzip.open(path, "rt") as file:
        for line in [*file, "\n"]:
            label, *fields = line.rstrip("\n").split("\t")
            if label:
                labels.append(label)
                items.append(dict(map(parse, fields)))
            elif labels:
                yield items, labels
                items, labels = [], []


def main() -> None:
    train, test, model, c1, c2 = sys.argv[1:]
    trainer = pycrfsuite.Trainer(params={"c1": float(c1), "c2": float(c2)}, verbose=False)
    for items, labels in read(train):
        trainer.append(items, labels)
    started = time.perf_counter()
    trainer.train(model)
    fitting = time.perf_counter() - started

    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    sequences = [pycrfsuite.ItemSequence(items) for items, _ in read(test)]
    started = time.perf_counter()
    for sequence in sequences:
        tagger.tag(sequence)
    tagging = time.perf_counter() - started
    log = trainer.logparser
    print(
        json.dumps(
            {
                "features": log.featgen_num_features,
                "objective": log.last_iteration["loss"],
                "steps": log.last_iteration["num"],
                "fitting": fitting,
                "tagging": tagging,
            }
        )
    )


if __name__ == "__main__":
    main()
