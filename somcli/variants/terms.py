"""Keys that whole families of variants share, or cannot honour. A reason follows the variant's name."""

# A map with no room to grow would move over to the new rows, and so rehearses the old ones by default.
REHEARSES = {"rehearsal": 0.5}
MAY_REHEARSE = {"rehearsal": None}

STEPS = {"epochs": "counts steps (t_max), not epochs"}
EUCLIDEAN = {"metric": "is defined for Euclidean distance only"}
OWN_START = {"init": "has a start of its own"}
OWN_NEIGHBORHOOD = dict.fromkeys(("neighborhood", "inhibition"), "has a neighborhood of its own")
OWN_RADIUS = OWN_NEIGHBORHOOD | {"delta": "has no radius to schedule"}
OWN_SHAPE = dict.fromkeys(("topology", "wrap", "lattice_distance"), "has a shape of its own")
OWN_SIZE = OWN_SHAPE | {"size": "finds its own size, up to max_units"}
GROWN = STEPS | EUCLIDEAN | OWN_SIZE
