# Diffusion: the nearest few units emit a gas, and the one where it is thickest wins.
# The online map's keys apply too, with the Euclidean metric and no Mexican hat.

algorithm: dsom
group: 4        # how many units emit; 1 is the plain map
diffusion: 1    # how far the gas spreads, in lattice distance
win_rate: 0.01  # how quickly winning depletes a unit
