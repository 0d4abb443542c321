"""ERGON_TEST_SEED shifts every seed that a test gives."""

import os

SHIFT = 1000 * int(os.environ.get("ERGON_TEST_SEED", 0))
