"""Image priors in Python, and the operators against NumPy's and scikit-image's."""

import json
import pickle
import subprocess

import ergon
import numpy as np
import torch
from seeds import SHIFT
from skimage.transform import radon
from support import EstimatorTest, program


class ImagesTest(EstimatorTest):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(SHIFT)
        self.blocks = self.random.random((30, 3, 3)).repeat(6, 1).repeat(6, 2)
        self.clean = np.pad(self.blocks[0], 7)
        self.mask = self.random.random((32, 32)) < 0.5
        self.mask[0, 0] = True

    def solved(self, observed, *options):
        for name, array in (("y", observed), ("mask", self.mask), ("clean", self.clean)):
            np.save(self.folder / f"{name}.npy", array)
        files = [self.folder / "y.npy", "-o", self.folder / "x.npy"]
        return json.loads(
            program("solve", "tv", *files, "--clean", self.folder / "clean.npy", "--json", *options)
        )

    def test_the_program_takes_scikit_images_sinograms(self):
        angles = np.arange(40) * 180 / 40
        options = ["--operator", "radon:40", "--noise", 0.01]
        inside = radon(self.clean, angles)
        for sinogram, shape in (
            (inside, []),
            (inside.T, []),
            (radon(self.clean, angles, circle=False), ["--shape", "32,32"]),
        ):
            result = self.solved(sinogram, *options, *shape)
            self.assertLess(result["misfit"], 0.1)
            self.assertGreater(result["psnr"], 45)

    def test_the_program_takes_numpys_spectra(self):
        spectrum = np.fft.fft2(self.clean, norm="ortho")
        options = ["--operator", f"fourier:{self.folder / 'mask.npy'}", "--noise", 0.002]
        for observed in (spectrum, (spectrum * self.mask).astype(">c8", order="F")):
            self.assertGreater(self.solved(observed, *options)["psnr"], 40)
        for wrong in (
            spectrum[:30],
            abs(spectrum),
            np.fft.fftshift(spectrum),
            spectrum * ~self.mask,
        ):
            with self.assertRaises(subprocess.CalledProcessError) as caught:
                self.solved(wrong, *options)
            self.assertEqual(caught.exception.returncode, 2)

    def test_an_operator_in_pytorch_gives_what_the_built_in_one_does(self):
        prior = ergon.ImagePrior(potential="tv", random_state=SHIFT).fit(self.blocks)
        observed = np.fft.fft2(self.clean, norm="ortho") * self.mask
        built_in = prior.solve(observed, ergon.operators.fourier(self.mask), noise=0.01)
        mask = torch.tensor(self.mask)
        own = prior.solve(
            observed, lambda x: torch.fft.fft2(x, norm="ortho") * mask, noise=0.01, posterior=True
        )
        np.testing.assert_allclose(built_in.estimate, self.clean, atol=0.1)
        np.testing.assert_allclose(own.estimate, built_in.estimate, atol=0.05)
        self.assertEqual(own.draws.shape, (32, 32, 32))
        self.assertTrue((own.low < own.high).all())
        with self.assertRaisesRegex(ValueError, "differentiable"):
            prior.solve(self.clean, lambda x: x.detach(), noise=0.1)
        with self.assertRaises(ZeroDivisionError):
            prior.solve(self.clean, lambda x: x * (1 // 0), noise=0.1)

    def test_a_sinogram_gives_a_square_image(self):
        prior = ergon.ImagePrior(potential="tv", random_state=SHIFT).fit(self.blocks)
        sinogram = radon(self.clean, np.arange(40) * 180 / 40)
        found = prior.solve(sinogram, ergon.operators.radon(40, 32), noise=0.01)
        np.testing.assert_allclose(found.estimate, self.clean, atol=0.05)

    def test_counts_and_colour(self):
        prior = ergon.ImagePrior(potential="tv", random_state=SHIFT).fit(self.blocks)
        colour = np.moveaxis(self.blocks[:3], 0, 2)
        counts = self.random.poisson(40 * colour).astype(np.uint8)
        estimate = prior.solve(counts, peak=40).estimate
        self.assertLess(np.std(estimate - colour), 0.8 * np.std(counts / 40 - colour))

    def test_classes_are_drawn_and_the_model_is_kept(self):
        images = (255 * self.blocks[:, ::2, ::2, None].repeat(3, 3)).astype(np.uint8)
        prior = ergon.ImagePrior(steps=3, random_state=SHIFT).fit(images, np.arange(30) % 2)
        draws = prior.sample(70, label=1)
        self.assertEqual(draws.shape, (70, 9, 9, 3))
        self.assertEqual(prior.anomaly_map(images).shape, (30, 9, 9))
        self.assertIn("The strangest of 30", prior.report(images)._repr_html_())
        prior.export(self.folder / "m.onnx")
        self.assertIn(b"anomaly", (self.folder / "m.onnx").read_bytes())
        prior.save(self.folder / "m.pt")
        for again in (ergon.load(self.folder / "m.pt"), pickle.loads(pickle.dumps(prior))):
            np.testing.assert_array_equal(again.sample(70, label=1), draws)
            np.testing.assert_array_equal(again.anomaly(images), prior.anomaly(images))
        with self.assertRaisesRegex(ValueError, "29 `labels`, but 30 images"):
            prior.fit(images, np.arange(29) % 2)
