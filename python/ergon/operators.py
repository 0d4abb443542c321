"""Built-in forward operators, for ``ImagePrior.solve``."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ergon import _core


class Operator(NamedTuple):
    """What ``fourier`` and ``radon`` give."""

    forward: _core.Operator
    size: tuple[int, ...]
    """The height and the width of the image, unless ``solve`` is told another ``shape``."""
    measured: Callable[[Any], Any] = lambda observed: observed
    """Checks an observation, and puts NaN where nothing was measured."""


def fourier(mask: ArrayLike) -> Operator:
    """Give ``numpy.fft.fft2(x, norm="ortho") * mask``, for a mask with the zero frequency first."""
    taken = np.ascontiguousarray(mask, float)

    def measured(observed: Any) -> Any:
        if not np.iscomplexobj(observed):
            raise ValueError("The observation is real, but a spectrum is complex.")
        parts = np.ascontiguousarray(observed, complex)[..., None].view(float)
        return _core.sampled_spectrum(taken, parts).view(complex)[..., 0]

    return Operator(_core.fourier(taken), taken.shape, measured)


def radon(views: int, detectors: int) -> Operator:
    """Give a sinogram of (detectors, views), at even angles from 0 up to 180 degrees.

    It is that of scikit-image's ``radon``.
    """
    if not (0 < views <= 4096 and 0 < detectors <= 65536):
        raise ValueError("radon needs from 1 to 4096 views, and from 1 to 65536 detectors.")
    return Operator(_core.radon(views, detectors), (detectors, detectors))
