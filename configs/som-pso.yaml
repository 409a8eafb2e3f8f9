# The online map, polished by a particle swarm. It takes particles * iterations passes over the rows.

algorithm: som-pso
size: 4x4        # a swarm gains little on more units or many features
particles: 20    # each is a whole codebook
iterations: 100
conscience: 0    # 32 trains the map as sofm-c does
