# Convex combination: all units start at one anchor, and the rows move out from it.
# The online map's keys apply too, except init.

algorithm: sofm-cv
ramp: 0.3  # the share of training over which the rows move out to where they belong
