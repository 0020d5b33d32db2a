"""Write a SIMULATED river: an image, labelled scenes, and sites with laboratory values.

Nothing here was measured. Two effects are planted: bare soil near the water raises TP at the next
site downstream, and impervious surface raises COD. NH3-N owes nothing to the banks. Each of the
three tints the water faintly. With --effect 0 the banks are the same, and do nothing.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import from_origin
from rasterio.warp import transform
from scipy import ndimage, signal

from terracal.arrays import generator

CRS, WEST, NORTH, PIXEL = "EPSG:32651", 330_000, 3_460_000, 5
ROWS, SPACING, PARCEL = 128, 30, 12  # in pixels
WATER, VEGETATION, BARE_SOIL, BUILDING, IMPERVIOUS = range(1, 6)
BANDS = {
    "green": [0.060, 0.07, 0.14, 0.30, 0.11],
    "red": [0.045, 0.04, 0.19, 0.27, 0.11],
    "red_edge": [0.040, 0.13, 0.21, 0.26, 0.12],
    "nir": [0.020, 0.40, 0.27, 0.23, 0.13],
}
# The median in mg/L, the spread of the logarithm, and the class that raises it.
QUALITY = {"tp": (0.2, 0.6, BARE_SOIL), "nh3_n": (0.9, 0.5, None), "cod": (24, 0.35, IMPERVIOUS)}
TINTS = 0.003 * np.array([[0.5, 1, 0.2], [1, 0, -0.5], [0.8, 0.3, 0], [0.2, -0.3, 1]])
MEMORY = 0.3  # the share of a departure from the median that reaches the next site


def scaled(values):
    return (values - values.mean()) / values.std()


def landscape(columns, random):
    """Parcels whose odds drift along a winding channel, and the channel's middle row."""
    middle = ROWS / 2 + 14 * np.sin(np.arange(columns) / 55 + random.uniform(0, 7))
    down, across = ROWS // PARCEL + 1, columns // PARCEL + 1
    drift = scaled(ndimage.gaussian_filter1d(random.normal(size=(4, 1, across)), 7))
    odds = 1.2 * drift + np.array([0.8, 0, 0, 0])[:, None, None]
    parcels = (odds + random.gumbel(size=(4, down, across))).argmax(axis=0) + VEGETATION
    cover = np.kron(parcels, np.ones((PARCEL, PARCEL), int))[:ROWS, :columns].astype(np.uint8)
    cover[np.abs(np.arange(ROWS)[:, None] + 0.5 - middle) < 5] = WATER
    return cover, middle


def water_quality(cover, middle, effect, random):
    """The standardised logarithm of each parameter, by site."""
    near = np.abs(np.arange(ROWS)[:, None] + 0.5 - middle) < 5 + 50 / PIXEL
    levels = []
    for _, _, source in QUALITY.values():
        load = random.normal(size=cover.shape[1] // SPACING)
        if source:
            share = ndimage.uniform_filter1d(((cover == source) & near).mean(axis=0), 2 * SPACING)
            load[1:] += effect * scaled(share[SPACING // 2 :: SPACING])[:-1]
        levels.append(scaled(signal.lfilter([1], [1, -MEMORY], load)))
    return np.array(levels)


def photograph(cover, levels, random):
    """Reflectance in ten-thousandths. Glint varies the water about as much as its quality does."""
    image = np.array(list(BANDS.values()))[:, cover - 1]
    tint = TINTS @ levels + random.normal(0, 0.004, (len(BANDS), levels.shape[1]))
    image += (cover == WATER) * np.repeat(tint, SPACING, axis=1)[:, None]
    image *= 1 + random.normal(size=image.shape) * np.where(cover == WATER, 0.02, 0.1)
    return np.clip(image * 10_000, 1, None).astype(np.uint16)


def write(path, layers):
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = layers.shape
    grid = {"crs": CRS, "transform": from_origin(WEST, NORTH, PIXEL, PIXEL), "tiled": True}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=layers.dtype, **grid
    ) as file:
        file.write(layers)
        file.update_tags(origin="simulated")
        if count == len(BANDS):
            file.descriptions, file.scales = list(BANDS), [1e-4] * count


def simulate(out, effect=4, sites=240, scenes=5, seed=0):
    random = generator(seed, "river")
    cover, middle = landscape(sites * SPACING, random)
    levels = water_quality(cover, middle, effect, random)
    write(out / "image.tif", photograph(cover, levels, random))
    write(out / "true_land_cover.tif", cover[None])

    columns = np.arange(sites) * SPACING + SPACING // 2
    x, y = WEST + PIXEL * (columns + 0.5), NORTH - PIXEL * middle[columns]
    lon, lat = np.round(transform(CRS, "EPSG:4326", x, y), 6)
    table = {
        "site": [f"simulated_{number:03}" for number in range(1, sites + 1)],
        "km": np.round(np.arange(sites) * SPACING * PIXEL / 1000, 2),
        "stretch": np.arange(sites) // 12 + 1,
        "lon": lon,
        "lat": lat,
    }
    for (name, (median, spread, _)), level in zip(QUALITY.items(), levels, strict=True):
        table[name] = np.round(median * np.exp(spread * level), 3)
    pd.DataFrame(table).to_csv(out / "sites.csv", index=False)

    for number in range(1, scenes + 1):
        cover, _ = landscape(16 * SPACING, random)
        image = photograph(cover, random.normal(size=(len(QUALITY), 16)), random)
        write(out / "labelled" / "images" / f"scene{number}.tif", image)
        write(out / "labelled" / "masks" / f"scene{number}.tif", cover[None])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--effect", type=float, default=4, help="in units of the noise")
    parser.add_argument("--seed", type=int, default=0)
    simulate(**vars(parser.parse_args()))
