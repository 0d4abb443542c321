"""A model file's tensors, read as its documentation says and without TorchScript."""

import json
import zipfile

import numpy as np


def stored_tensors(path):
    with zipfile.ZipFile(path) as archive:
        records = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
    description = json.loads(records["extra/ergon.json"])
    packed = b"".join(
        records[name][offset : offset + size] for name, offset, size in description["pieces"]
    )
    return {
        name: np.frombuffer(packed, own["type"], int(np.prod(own["shape"])), own["offset"])
        .reshape(own["shape"])
        .astype("float64" if own.get("widened") else own["type"])
        for name, own in description["tensors"].items()
    }
