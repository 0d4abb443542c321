"""Runs an export's methods by each route. Each takes a name and arrays, and gives an array."""

import ctypes
import itertools
import os
import shutil
import subprocess
import unittest
from pathlib import Path

import numpy as np
import torch

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Werror"]
COMPILERS = list(filter(None, (shutil.which("gcc", path=os.defpath), shutil.which("clang"))))
LIBRARIES = itertools.count()
RUN_ONNX = """
import sys, numpy as np, onnxruntime as ort
session = ort.InferenceSession(sys.argv[1])
results = session.run(None, dict(np.load(sys.argv[2])))
names = [output.name for output in session.get_outputs()]
metadata = session.get_modelmeta().custom_metadata_map
np.savez(sys.argv[2], **dict(zip(names, results)), **{"about " + k: v for k, v in metadata.items()})
"""


def onnx_outputs(path, **inputs):
    """With each entry of the metadata, as "about KEY"."""
    python = os.environ.get("ONNXRUNTIME_PYTHON")
    if not python:
        raise unittest.SkipTest("ONNX Runtime is not installed")
    arrays = Path(path).with_suffix(".npz")
    np.savez(arrays, **inputs)
    subprocess.run([python, "-c", RUN_ONNX, path, arrays], check=True)
    return dict(np.load(arrays))


def script_outputs(path, names, x):
    script = torch.jit.load(path)
    with torch.jit.optimized_execution(False):
        return {name: getattr(script, name)(torch.tensor(x)).detach().numpy() for name in names}


class Header:
    """A C header, built as a library."""

    def __init__(self, path, compiler, *options):
        # The loader would take a name that it has seen for the same library.
        library = Path(path).with_suffix(f".{next(LIBRARIES)}.so")
        sharing = ["-shared", "-fPIC", "-DERGON_API=", "-x", "c"]
        command = [compiler, *STRICT, *options, *sharing, path, "-o", library, "-lm"]
        subprocess.run(command, check=True)
        self.library = ctypes.CDLL(library)
        self.text = Path(path).read_text()

    def size(self, name):
        return int(self.text.split(f"enum {{ ergon_model_{name} = ")[1].split()[0])

    def call(self, name, *arguments, result=None):
        function = getattr(self.library, f"ergon_model_{name}")
        function.restype = result
        return function(*(getattr(one, "ctypes", one) for one in arguments))

    def each_row(self, name, x, shape, *more):
        """`shape` is that of one row's result."""
        results = np.zeros((len(x), *shape))
        for i, row in enumerate(np.ascontiguousarray(x)):
            if shape:
                self.call(name, row, *more, results[i])
            else:
                kind = ctypes.c_int if name == "outside" else ctypes.c_double
                results[i] = self.call(name, row, *more, result=kind)
        return results
