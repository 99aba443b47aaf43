"""Degrading an image as Table 2 of the NF-DEKR paper does."""

import zlib

import cv2
import numpy as np

from spine_models.inputs import Pixels
from spine_models.training.jobs import Corruption


def corrupt(pixels: Pixels, corruption: Corruption, name: str) -> Pixels:
    """On grey levels from 0 to 1. The noise depends on the image's name alone."""
    if corruption == Corruption():
        return pixels
    if corruption.blur:
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), corruption.blur))
    noise = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(pixels.shape)
    degraded = pixels * corruption.brightness + noise * corruption.noise / 255
    return np.clip(degraded, 0, 1).astype(np.float32)
