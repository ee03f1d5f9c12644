"""PyCUDA's first example: every rank adds two vectors on its GPU, with a kernel of its own."""

import sys

import numpy as np

import shardwise as sw

gpu, n = sw.Device.gpu(), 10000
a, b = np.random.default_rng(sw.world().rank).normal(size=(2, n)).astype("float32")

module = sw.SourceModule("""
    __global__ void add(float* sum, const float* a, const float* b, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) sum[i] = a[i] + b[i];
    }""")
total = sw.zeros(n, "float32", device=gpu)
inputs = sw.asarray(a, device=gpu), sw.asarray(b, device=gpu)
module.function("add")(sw.out(total), *inputs, np.int32(n), grid=(n + 255) // 256, block=256)

right = np.count_nonzero(np.asarray(total) == a + b)
sys.stdout.write(f"rank {sw.world().rank}, {gpu} ({gpu.kind}): {right} of {n} sums are right\n")
sys.exit(0 if right == n else 1)
