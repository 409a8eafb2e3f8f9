"""Writes seeds.csv and new_seeds.csv: made-up measurements of three varieties of seed."""

from pathlib import Path

import numpy as np

# length, width and groove in mm, and hardness
VARIETIES = {"amber": (5.4, 3.2, 5.0, 42), "russet": (6.3, 3.7, 6.0, 48), "slate": (5.2, 2.8, 5.1, 63)}


def write(name: str, first: int, rows: int) -> None:
    random = np.random.default_rng(first)
    lines = ["seed_id,variety,length_mm,width_mm,groove_mm,mass_mg,hardness"]
    for number in range(first, first + rows):
        variety = random.choice(list(VARIETIES))
        growth = random.normal(1, 0.035) * random.normal(1, 0.02, 3)
        length, width, groove = VARIETIES[variety][:3] * growth
        mass = 0.7 * length * width**2 * random.normal(1, 0.04)
        hardness = random.normal(VARIETIES[variety][3], 4)
        lines.append(f"{number:04},{variety},{length:.2f},{width:.2f},{groove:.2f},{mass:.1f},{hardness:.0f}")
    Path(__file__).with_name(name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write("seeds.csv", first=1, rows=600)
    write("new_seeds.csv", first=601, rows=200)
