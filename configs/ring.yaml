# A closed chain, for data that runs in a cycle.

topology: ring
size: 150                   # a ring takes one number
