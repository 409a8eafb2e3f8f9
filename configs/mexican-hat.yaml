# The online map with lateral inhibition, which counters the shrinking of the map's rim.
# It leaves more dead units on clustered data.

neighborhood: mexican_hat  # pulls out to delta, pushes out to 3 * delta, and pulls weakly out to 5 * delta
inhibition: 0.02           # the push's strength; above 0.03 units start to die
