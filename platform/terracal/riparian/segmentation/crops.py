"""Random, augmented crops of the training images."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import interpolate

from terracal.arrays import Floats, Indices
from terracal.errors import InputError
from terracal.riparian.legend import Labels, Legend
from terracal.riparian.rasters import blocks, open_raster, read_window, slices
from terracal.riparian.segmentation.scenes import Pair

_BLOCK = 1024
_ANCHORS_PER_BLOCK = 64
_ZOOM, _JITTER = 1.4, 0.15
# Below 1, so that a few large images do not drown the variety of the small ones.
_AREA_EXPONENT = 0.7


@dataclass(frozen=True)
class _Unpacked:
    """An image as files that can be read anywhere without decoding, and some labelled pixels."""

    pixels: Path
    missing: Path
    labels: Path
    anchors: Indices
    labelled: int


def standardised(pixels: np.ma.MaskedArray, mean: Floats, spread: Floats) -> torch.Tensor:
    """Each band in standard deviations from its training mean, and 0 where it has no data."""
    values = pixels.filled(0).astype(np.float32)
    values -= mean[:, None, None].astype(np.float32)
    values /= spread[:, None, None].astype(np.float32)
    values[np.ma.getmaskarray(pixels)] = 0
    return torch.from_numpy(values)


class Crops:
    """Unpacks the images into `scratch`, so that they need not fit in memory."""

    def __init__(self, pairs: Sequence[Pair], legend: Legend, scratch: Path) -> None:
        self._legend, self._digest = legend, hashlib.sha256()
        self._moments = np.zeros((3, pairs[0].bands))
        self.class_pixels = np.zeros(len(legend.classes), np.int64)
        self._images = [self._unpack(pair, scratch / str(i)) for i, pair in enumerate(pairs)]
        if np.count_nonzero(self.class_pixels) < 2:
            raise InputError("The training masks hold fewer than two classes. Check the legend.")
        weights = np.array([image.labelled for image in self._images]) ** _AREA_EXPONENT
        self._chances = weights / weights.sum()
        self.mean, squares = self._moments[1:] / np.maximum(self._moments[0], 1)
        variance = squares - self.mean**2
        self.spread = np.sqrt(np.where(variance > 1e-12 * squares, variance, 1))
        self.fingerprint = self._digest.hexdigest()

    def _unpack(self, pair: Pair, stem: Path) -> _Unpacked:
        paths = [stem.with_suffix(f".{part}.npy") for part in ("pixels", "missing", "labels")]
        anchors, labelled = [], 0
        with open_raster(pair.image) as image, open_raster(pair.mask) as mask:
            cube = (pair.bands, *image.shape)
            pixels = np.lib.format.open_memmap(paths[0], "w+", image.dtypes[0], cube)
            missing = np.lib.format.open_memmap(paths[1], "w+", bool, cube)
            labels = np.lib.format.open_memmap(paths[2], "w+", np.uint8, image.shape)
            for window in blocks(image.shape, _BLOCK):
                block, (rows, columns) = read_window(image, window), slices(window)
                found = self._legend.labels(read_window(mask, window), pair.mask)
                gaps = np.ma.getmaskarray(block)
                found[gaps.all(axis=0)] = 0
                pixels[:, rows, columns], labels[rows, columns] = block.filled(0), found
                if gaps.any():  # left unwritten, the file takes no space
                    missing[:, rows, columns] = gaps
                self._count(block, found)
                where = np.argwhere(found) + np.array([rows.start, columns.start])
                anchors.append(where[:: len(where) // _ANCHORS_PER_BLOCK + 1].copy())
                labelled += len(where)
        return _Unpacked(paths[0], paths[1], paths[2], np.concatenate(anchors), labelled)

    def _count(self, bands: Iterable[np.ma.MaskedArray], labels: Labels) -> None:
        self._digest.update(labels.data)
        self.class_pixels += np.bincount(labels.ravel(), minlength=len(self.class_pixels) + 1)[1:]
        for index, band in enumerate(bands):
            self._digest.update((values := band.compressed()).data)
            exact = values.astype(np.float64)
            self._moments[:, index] += np.array([len(exact), exact.sum(), exact @ exact])

    def batch(
        self, count: int, size: int, random: np.random.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Crops × bands × size × size, and their classes from 0, with -1 for background."""
        chosen = random.choice(len(self._images), count, p=self._chances)
        crops, labels = zip(
            *(self._crop(self._images[i], size, random) for i in chosen), strict=True
        )
        return _relit(torch.stack(crops), random), torch.stack(labels).long() - 1

    def _crop(
        self, image: _Unpacked, size: int, random: np.random.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        pixels, missing, labels = (
            np.load(path, mmap_mode="r") for path in (image.pixels, image.missing, image.labels)
        )
        side = round(size * _ZOOM ** random.uniform(-1, 1))
        last = np.maximum(np.array(labels.shape) - side, 0)
        top, left = random.integers(last + 1)
        if not labels[top : top + side, left : left + side].any():
            top, left = np.clip(
                random.choice(image.anchors) - random.integers(side, size=2), 0, last
            )
        area = np.s_[..., top : top + side, left : left + side]
        values = standardised(np.ma.array(pixels[area], mask=missing[area]), self.mean, self.spread)
        margin = (0, side - values.shape[2], 0, side - values.shape[1])
        values = torch.nn.functional.pad(values, margin)[None]
        classes = torch.nn.functional.pad(torch.tensor(labels[area]), margin)[None, None]
        values = interpolate(values, size, mode="bilinear", antialias=True)[0]
        classes = interpolate(classes, size, mode="nearest-exact")[0, 0]
        turns = int(random.integers(4))
        if random.integers(2):
            values, classes = values.flip(-1), classes.flip(-1)
        return values.rot90(turns, (-2, -1)), classes.rot90(turns, (-2, -1))


def _relit(crops: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    """Vary saturation, contrast and brightness, and each band a little, as scenes do."""

    def noise(bands: int) -> torch.Tensor:
        return torch.from_numpy(random.normal(0, _JITTER, (len(crops), bands, 1, 1))).float()

    bands, grey = crops.shape[1], crops.mean(dim=1, keepdim=True)
    crops = grey + (crops - grey) * noise(1).exp()
    return crops * (noise(1) + 0.25 * noise(bands)).exp() + 1.5 * noise(1) + 0.4 * noise(bands)
