# The practical 1/t learning rate: epsilon = 0.5 / (1 + 100 * t / t_max).

epsilon: {start: 0.5, end: 0.00495, decay: inverse}  # the end is the start / 101
