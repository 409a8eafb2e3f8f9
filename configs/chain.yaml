# The classic demonstration: a chain of 150 units unfolds from random weights and fills an annulus.
#
#   somcli train examples/annulus.csv -c configs/chain.yaml --animate chain.gif

size: 1x150    # an open chain; `topology: ring` would join its ends
init: random   # the default, pca, starts in order and leaves no tangle to undo
scale: none    # x and y share one unit, so the circle stays round
t_max: 20000

# How far the winner moves towards the drawn row
epsilon: {start: 0.1, end: 0.07, decay: exponential}

# How many units on each side move with it. While this is wide the chain is stiff and untangles;
# as it narrows, the chain folds to cover the data.
delta: {start: 40, end: 1, decay: exponential}
