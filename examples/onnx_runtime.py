"""Usage: onnx_runtime.py MODEL.onnx VALUE...

Scores one row of an exported table in ONNX Runtime, with no Ergon and no PyTorch.
"""

import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
columns = json.loads(session.get_modelmeta().custom_metadata_map["columns"])
x = np.array([sys.argv[2:]], np.float64)
anomaly, score = session.run(["anomaly", "score"], {"x": x})

print(f"anomaly {anomaly[0]:.1f}")
for name, slope in zip(columns, score[0], strict=True):
    print(f"slope in {name}: {slope:.2f}")
