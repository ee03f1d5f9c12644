"""A mistake: only rank 0 calls the sum. The job ends with an error that names both calls."""

import shardwise as sw

x = sw.load("in.h5", "x")
if sw.world().rank == 0:
    print(float(x.sum()))  # Wrong: the sum needs every rank.
sw.save("copy.h5", "x", x)
