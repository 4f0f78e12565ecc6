"""PSNR and SSIM against scikit-image's."""

import numpy as np
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from tetra_study.morphs.mipgan import ms_ssim
from tetra_study.morphs.quality import likeness


@pytest.mark.parametrize("seed", range(5))
def test_likeness_of_a_morph(seed):
    face, other = np.random.default_rng(seed).integers(0, 50 * (seed + 1), (2, 112, 112, 3), dtype=np.uint8)
    morph = face // 2 + other // 2
    expected = peak_signal_noise_ratio(face, morph), structural_similarity(face, morph, channel_axis=2)
    assert likeness(morph, [face]) == pytest.approx(expected)


def test_ms_ssim_with_one_scale():
    first, noise = torch.rand(2, 1, 3, 20, 20, generator=torch.Generator().manual_seed(0)) * 2 - 1
    second = 0.7 * first + 0.3 * noise
    photos = [(picture[0].double() / 2 + 0.5).numpy() for picture in (first, second)]
    expected = structural_similarity(
        *photos, channel_axis=0, data_range=1, gaussian_weights=True, use_sample_covariance=False
    )
    assert ms_ssim(first, second).item() == pytest.approx(expected, abs=1e-4)
