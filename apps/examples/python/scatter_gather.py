"""What a hand-written wrapper round mpi4py and h5py does, on a last axis that is cut unevenly."""

import numpy as np

import shardwise as sw

comm = sw.world()
spectra = np.random.default_rng(0).normal(size=(4, 16, 1023)) if comm.rank == 0 else None

part = comm.scatter(spectra, axis=-1)  # No counts, displacements or buffers.
mine = np.asarray(part.local())  # This rank's channels, with no copy.
cleaned = mine - np.median(mine, axis=1, keepdims=True)  # Any NumPy code.

result = comm.join(cleaned, axis=-1)  # One array again. Nothing moves.
sw.save("spectra.h5", "cleaned", result, overwrite=True)  # All ranks write.
whole = comm.gather(result)  # None on the other ranks.
if whole is not None:
    print("gathered", whole.shape, "from", result.partition())
