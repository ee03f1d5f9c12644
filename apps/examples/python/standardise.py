"""Standardises the columns of in.h5:/x into out.h5:/z, on any number of ranks."""

import shardwise as sw

x = sw.load("in.h5", "x")  # Split along axis 0.
z = (x - x.mean(axis=0)) / x.std(axis=0)
top = abs(z).max()
if sw.world().rank == 0:
    print(float(top))

with sw.File("out.h5", "w") as out:  # Only the end of the block changes out.h5.
    out.write("z", z, gzip=4)
