# A conscience handicaps frequent winners, so that units win about equally often.
# The online map's keys apply too, with the Euclidean metric and no Mexican hat.

algorithm: sofm-c
conscience: 32   # the handicap of a unit that always wins, in the features' summed variance; 0 is the plain map
win_rate: 0.001  # how quickly a unit's share of the wins is updated
