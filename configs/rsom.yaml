# Rough-set rules give a chain its size and its start. `somcli inspect` prints them.

algorithm: rsom
max_units: 64  # the most rules, one unit each
t_max: 2000    # the start is near the answer, so a short and gentle run refines it
epsilon: {start: 0.1, end: 0.01}
delta: {start: 1, end: 0.5}
