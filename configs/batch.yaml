# The batch map: every row counts in every epoch, on all cores, a GPU or a Dask cluster.

algorithm: batch
epochs: 20

# The rule that most other batch tools use: an uncut Gaussian over straight-line lattice distances.
neighborhood: gaussian
lattice_distance: euclidean
delta: {end: 0.8}
