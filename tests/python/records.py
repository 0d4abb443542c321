"""A model file's tensors, read as its documentation says and without TorchScript."""

import json
import zipfile

import numpy as np


def records_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}


def expanded_bytes(path):
    return b"".join(records_of(path).values())


def stored_tensors(path):
    records = records_of(path)
    description = json.loads(records["extra/ergon.json"])
    pieces = description.get("pieces", [("extra/ergon.bin", 0, len(records["extra/ergon.bin"]))])
    packed = b"".join(records[name][offset : offset + size] for name, offset, size in pieces)
    return {
        name: np.frombuffer(packed, own["type"], int(np.prod(own["shape"])), own["offset"])
        .reshape(own["shape"])
        .astype("float64" if own.get("widened") else own["type"])
        for name, own in description["tensors"].items()
    }
