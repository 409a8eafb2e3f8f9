# The literal 1/t learning rate, at which a lone unit becomes the mean of the rows that it has seen.
# It freezes a map before the map is ordered: for real work, see inverse-rate.yaml.

t_max: 10000
epsilon: {start: 1, end: 0.0001, decay: inverse}  # 1 / (t + k): start at 1 / k, and end at 1 / (t_max - 1 + k)
