"""Built-in forward operators, for ``ImagePrior.solve``."""

import numpy as np
from numpy.typing import ArrayLike

from ergon import _core


def fourier(mask: ArrayLike) -> _core.Operator:
    """Give ``numpy.fft.fft2(x, norm="ortho") * mask``, for a mask with the zero frequency first."""
    return _core.fourier(np.ascontiguousarray(mask, float))


def radon(views: int, detectors: int) -> _core.Operator:
    """Give a sinogram of (detectors, views), at even angles from 0 up to 180 degrees.

    It is that of scikit-image's ``radon``.
    """
    if not (0 < views <= 4096 and 0 < detectors <= 65536):
        raise ValueError("radon needs from 1 to 4096 views, and from 1 to 65536 detectors.")
    return _core.radon(views, detectors)
