"""Finds the strongest flash in the stacks `frames` of night*.h5, which may exceed the memory."""

import shardwise as sw

frames = sw.load("night*.h5", "frames", streamed=True)  # (time, y, x). No value is read yet.

with sw.File("scores.h5", "w") as out, sw.progress(), sw.shared_passes():
    score = (frames - frames.mean(axis=0)) / frames.std(axis=0)
    out.write("score", score.astype(sw.float32))
    peaks = score.max(axis=(1, 2))

strongest = int(peaks.argmax())
sw.save("flash.npy", "", frames[strongest], overwrite=True)  # Only this frame is read.
if sw.world().rank == 0:
    print(f"the strongest flash is in frame {strongest}")
