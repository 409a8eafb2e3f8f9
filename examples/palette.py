"""Reduce an image to a small palette, in which similar colours lie next to each other.

    python examples/palette.py photo.jpg small.png [--size 4x4]

The number of colours and the peak signal-to-noise ratio go to stderr.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.cluster.vq import vq

import somcli

LEAST_STEPS = 20_000
STEPS_PER_COLOUR = 500
MOST_COLOURS = 256  # of an indexed image
CHUNK_PIXELS = 1 << 18


def quantize(pixels: np.ndarray, size: tuple[int, int] = (4, 4)) -> tuple[np.ndarray, np.ndarray]:
    """The palette for rows of 8-bit RGB, and each row's place in it."""
    count = size[0] * size[1]
    packed = np.unique(pixels @ np.array([1 << 16, 1 << 8, 1]))
    if len(packed) <= count:
        palette = packed[:, None] >> np.array([16, 8, 0]) & 255
    else:
        steps = max(LEAST_STEPS, STEPS_PER_COLOUR * count)
        # Once delta is below 1 only the winner moves, which lets each unit settle on its own colours.
        som = somcli.SOM(size=size, scale="none", t_max=steps, delta={"end": 0.5})
        palette = som.fit(pixels.astype(np.float32)).weights_.round().clip(0, 255)
    # Rounding moves the colours, so the pixels go by the palette and not by the map.
    chunks = np.split(pixels, range(CHUNK_PIXELS, len(pixels), CHUNK_PIXELS))
    places = [vq(chunk.astype(float), palette.astype(float))[0] for chunk in chunks]
    return palette.astype(np.uint8), np.concatenate(places)


def psnr(pixels: np.ndarray, reduced: np.ndarray) -> float:
    error = np.square(pixels.astype(np.int32) - reduced).mean()
    return float(10 * np.log10(255**2 / error)) if error else np.inf


def reduce(image: Image.Image, size: tuple[int, int]) -> tuple[Image.Image, int, float]:
    """An indexed image or, to keep transparency as it is, an RGBA one. Then its colours and its PSNR."""
    rgba = ImageOps.exif_transpose(image).convert("RGBA")
    pixels = np.asarray(rgba)[..., :3].reshape(-1, 3)
    palette, places = quantize(pixels, size)
    result = Image.frombytes("P", rgba.size, places.astype(np.uint8).tobytes())
    result.putpalette(palette.tobytes())
    if image.has_transparency_data:
        result = result.convert("RGB")
        result.putalpha(rgba.getchannel("A"))
    return result, len(palette), psnr(pixels, palette[places])


def map_size(text: str) -> tuple[int, int]:
    k_x, k_y = map(int, text.lower().split("x"))
    if min(k_x, k_y) < 1 or k_x * k_y > MOST_COLOURS:
        raise argparse.ArgumentTypeError(f"give a size of 1 to {MOST_COLOURS} colours, such as 4x4")
    return k_x, k_y


def main() -> None:
    parser = argparse.ArgumentParser(description="Reduce an image's colours with a self-organizing map.")
    parser.add_argument("image", type=Path)
    parser.add_argument("output", type=Path, help="a format that holds a palette, such as PNG or GIF")
    parser.add_argument("--size", type=map_size, default=(4, 4), help="the map, one unit a colour (4x4)")
    arguments = parser.parse_args()
    if arguments.output.resolve() == arguments.image.resolve():
        parser.error("the output would replace the image; name another file")
    try:
        with Image.open(arguments.image) as image:
            result, colours, quality = reduce(image, arguments.size)
        result.save(arguments.output)
    except (OSError, ValueError, Image.DecompressionBombError, somcli.SomError) as error:
        sys.exit(f"cannot turn {arguments.image} into {arguments.output}: {error}")
    print(f"{colours} colours, PSNR {quality:.1f} dB", file=sys.stderr)


if __name__ == "__main__":
    main()
