# The online map turns each sequence into a path, and a small network learns the paths' classes.

algorithm: som-mlp
label: label        # your column of classes, one for each sequence; --label overrides it
# sequence: take    # your column of sequence ids, or --sequence; without it, each row is a sequence
size: 6x6
path_points: 16     # to which each path is resampled
hidden: 32          # the network's tanh units
epochs: 300         # of the network; t_max is the map's
