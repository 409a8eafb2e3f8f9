# A square grid that grows at its boundary, on min-max scaled features. For a mesh, see growing.yaml.

algorithm: gsom
spread_factor: 0.5                # between 0 and 1: higher gives more units
max_units: 256
t_max: 10000                      # half for five rounds of growth, half for smoothing
epsilon: {start: 0.3, end: 0.05}  # within each round of growth
delta: {start: 2, end: 1}
