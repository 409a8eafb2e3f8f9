# The expanding map pushes units outwards as they learn, so that it reaches the outer rows.
# The online map's keys apply too, with the Euclidean metric and no Mexican hat.

algorithm: esom
ball_radius: 0.99  # where the farthest row lies in the unit ball; smaller expands less
