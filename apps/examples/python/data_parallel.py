"""JAX's data-parallel training loop, for a linear model, with one rank in place of each device."""

import shardwise as sw

Params = dict[str, sw.Array]


def loss(params: Params, x: sw.Array, y: sw.Array) -> sw.Array:
    return sw.mean((x @ params["w"] + params["b"] - y) ** 2)


@sw.jit
@sw.pmap
def step(params: Params, x: sw.Array, y: sw.Array, rate: float) -> tuple[sw.Array, Params]:
    # Each rank sees its own rows. Their number is its weight, since shards may be uneven.
    value, slopes = sw.pmean(sw.value_and_grad(loss)(params, x, y), weight=len(x))
    return value, sw.tree_map(lambda p, g: p - rate * g, params, slopes)


keys = sw.random.split(sw.random.key(0), 3)
x = sw.random.normal(keys[0], (1000, 10), split=0)
y = x @ sw.random.normal(keys[1], (10, 5)) + 1
params = {"w": 0.01 * sw.random.normal(keys[2], (10, 5)), "b": sw.zeros(5)}

for i in range(100):
    value, params = step(params, x, y, 1.0 / (1 + 0.01 * i))
    if i % 20 == 0 and sw.world().rank == 0:
        print(f"step {i}: loss {value:.3g}")
sw.save("model.h5", "params", params, overwrite=True)
