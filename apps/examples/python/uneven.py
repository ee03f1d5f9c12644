"""A job in which rank 1 keeps the others waiting. Run it with SHARDWISE_PROFILE=1."""

import time

import shardwise as sw

comm = sw.world()
x = sw.ones(1000, split=0)
with sw.ProfileRegion("prepare"):
    time.sleep(1.5 if comm.rank == 1 else 0.1)  # Rank 1 has more to do.
total = x.sum()
