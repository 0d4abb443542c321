"""A prior over images, to draw from, to find strange ones with, and to restore by."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ergon import _core
from ergon._estimator import Estimator
from ergon._frames import Array
from ergon._notices import listening, warn
from ergon._parameters import options, plain, takes, threads_of
from ergon._report import Report
from ergon.operators import Operator

_TRAINING = ("potential", "objective", "noise", "crop", "sampler", "chain_steps", "step_size")
_RUNNING = ("batch", "learning_rate", "steps", "time_limit", "init", "device")
_BLOCK = 64  # Images between two looks for Ctrl-C.


class Solution(NamedTuple):
    """What ``ImagePrior.solve`` found. Only a posterior has the last four."""

    estimate: Array
    misfit: float
    """The estimate's mean squared residual, in units of the noise."""
    deviation: Array | None
    low: Array | None
    high: Array | None
    draws: Array | None


def _intensities(image: ArrayLike) -> Any:
    values = np.asarray(image)
    is_pixels = values.dtype in (np.uint8, np.uint16)
    return values / np.iinfo(values.dtype).max if is_pixels else values


def _channels_first(image: Any) -> Any:
    if image.ndim == 2:
        return image[None]
    if image.ndim == 3 and image.shape[2] in (1, 3):
        return np.moveaxis(image, 2, 0)
    raise ValueError(f"An image must be (H, W) or (H, W, 3), but one is {image.shape}.")


def _as_usual(images: Array) -> Array:
    """Put the channels last, or drop a lone one."""
    return images[..., 0, :, :] if images.shape[-3] == 1 else np.moveaxis(images, -3, -1)


def _reals(values: Any) -> Array:
    parts = np.stack([values.real, values.imag], -1) if np.iscomplexobj(values) else values
    return np.ascontiguousarray(parts, float)


def _with_adjoint(
    forward: Callable[[Any], Any], is_complex: bool
) -> Callable[[Array], tuple[Array, Callable[[Array], Array]]]:
    import torch  # noqa: PLC0415 (only a user's own operator needs PyTorch)

    def call(x: Array) -> tuple[Array, Callable[[Array], Array]]:
        with torch.enable_grad():
            images = torch.tensor(x, dtype=torch.float32, requires_grad=True)
            result = torch.stack(
                [forward(image[0] if len(image) == 1 else image.movedim(0, -1)) for image in images]
            )
            if not result.requires_grad or result.is_complex() != is_complex:
                raise ValueError(
                    "The operator must be differentiable by PyTorch, and be complex if and only if "
                    "the observation is."
                )
            parts = torch.view_as_real(result.resolve_conj()) if is_complex else result

        def adjoint(slopes: Array) -> Array:
            return _reals(
                torch.autograd.grad(parts, images, torch.tensor(slopes).to(parts))[0].numpy()
            )

        return _reals(parts.detach().numpy()), adjoint

    return call


@takes(options("train", only=_TRAINING + _RUNNING))
class ImagePrior(Estimator):
    """An energy over images, each (H, W) or (H, W, 3), with values from 0 to 1 or of uint8.

    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> blocks = random.random((20, 4, 4)).repeat(6, 1).repeat(6, 2)
    >>> prior = ImagePrior(random_state=0, potential="tv").fit(blocks)
    >>> noisy = blocks[0] + random.normal(0, 0.1, (24, 24))
    >>> bool(np.std(prior.solve(noisy, noise=0.1).estimate - blocks[0]) < 0.07)
    True
    """

    def fit(self, X: Iterable[ArrayLike], y: Iterable[Any] | None = None) -> Self:
        """Learn from clean images. ``y`` gives each a class, which ``sample`` can then draw."""
        labels = [] if y is None else [str(plain("", label)) for label in y]
        with listening(self.verbose) as listener:
            handle = _core.train_images(
                self._arrays(X), labels, self._options("train"), threads_of(self.n_jobs), listener
            )
        self._keep_fitted(handle)
        return self

    def sample(self, n_samples: int = 1, label: Any = None, random_state: Any = None) -> Array:
        """Draw images, of any class or of one. ``random_state`` replaces the estimator's own."""
        name = None if label is None else str(plain("", label))
        seeds = np.random.SeedSequence(self._seed(random_state))
        counts = [min(_BLOCK, n_samples - done) for done in range(0, max(n_samples, 1), _BLOCK)]
        blocks = [
            self._model().sample_images(count, int(seed), name)
            for count, seed in zip(counts, seeds.generate_state(len(counts)), strict=True)
        ]
        return _as_usual(np.concatenate(blocks))

    def energy(self, X: Iterable[ArrayLike]) -> Array:
        """Give each image's negative log-density, up to a constant."""
        return self._for_each(self._model().image_energy, X)

    def anomaly(self, X: Iterable[ArrayLike]) -> Array:
        """Give -log10 of the share of normal images that are as strange as each."""
        return self._for_each(self._model().image_anomaly, X)

    def anomaly_map(self, X: Iterable[ArrayLike]) -> Array:
        """Give (N, H, W) maps of where each image is strange, with 1 for a usual pixel."""
        return _as_usual(self._for_each(self._model().anomaly_map, X))

    def solve(
        self,
        observed: ArrayLike,
        operator: Operator | Callable[[Any], Any] | None = None,
        *,
        noise: ArrayLike | None = None,
        peak: float | None = None,
        shape: Iterable[int] | None = None,
        random_state: Any = None,
        **settings: Any,
    ) -> Solution:
        """Recover an image from ``operator(image)`` and noise.

        ``operator`` is one of ``ergon.operators``, or any function of one image as a PyTorch tensor
        that PyTorch can differentiate. NaN in ``observed`` was not measured. Give the ``noise`` as
        a deviation, or for Poisson counts the ``peak``, which is the mean count for white.
        ``shape`` is the image's, if it is not the observation's. ``settings`` are the program's,
        such as ``posterior=True``, ``level`` and ``prior_weight``.
        """
        values = (
            _intensities(observed) if peak is None and operator is None else np.asarray(observed)
        )
        deviations = None if noise is None else np.asarray(noise, float)
        is_complex = np.iscomplexobj(values)
        if shape is None:
            shape = (
                (*operator.size, *values.shape[2:])
                if isinstance(operator, Operator)
                else values.shape
            )
        sizes = _channels_first(np.broadcast_to(0, tuple(shape))).shape
        forward: Any = None
        if operator is None or isinstance(operator, Operator):
            values = _channels_first(values)
            if deviations is not None and deviations.ndim > 1:
                deviations = np.broadcast_to(_channels_first(deviations), values.shape)
            if operator is not None:
                forward, values = operator.forward, operator.measured(values)
        else:
            forward = _with_adjoint(operator, is_complex)
        chosen = {name: plain(name, value) for name, value in settings.items()}
        with listening(self.verbose) as listener:
            found = self._model().solve_image(
                _reals(values),
                is_complex,
                forward,
                sizes,
                None if deviations is None else _reals(deviations),
                peak,
                chosen | {"seed": self._seed(random_state)},
                listener,
            )
        warn(found.pop("notices"))
        misfit = found.pop("misfit")
        images = {name: None if part is None else _as_usual(part) for name, part in found.items()}
        return Solution(misfit=misfit, **images)  # type: ignore[arg-type]

    def report(self, X: Iterable[ArrayLike] | None = None) -> Report:
        """Draw the verdict and some samples, beside these images if there are any."""
        return self._report(images=[] if X is None else self._arrays(X))

    def export(
        self, path: str | PathLike[str], namespace: str = "ergon_model", size: Sequence[int] = ()
    ) -> None:
        """Write ONNX for ``.onnx``, C99 for ``.h``, or else C++17, for images of that (H, W)."""
        self._export(path, namespace, size)

    @classmethod
    def _suits(cls, description: dict[str, Any]) -> bool:
        return bool(description["kind"] == "image")

    @staticmethod
    def _arrays(X: Iterable[ArrayLike]) -> list[Array]:
        arrays = [np.ascontiguousarray(_channels_first(_intensities(image)), float) for image in X]
        if not arrays:
            raise ValueError("There are no images.")
        return arrays

    def _for_each(self, method: Callable[[Array], Array], X: Iterable[ArrayLike]) -> Array:
        arrays = self._arrays(X)
        size = _BLOCK if len({array.shape for array in arrays}) == 1 else 1
        return np.concatenate(
            [
                method(np.stack(arrays[first : first + size]))
                for first in range(0, len(arrays), size)
            ]
        )
