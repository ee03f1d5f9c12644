"""What Shardwise writes, as h5py, NumPy and h5dump read it."""

import itertools
import os
import subprocess

import h5py
import ml_dtypes
import numpy as np
import pytest
import zarr
from playing import (
    COMMIT,
    DTYPES,
    RANKS,
    Split,
    assert_same,
    at_random,
    by_rank,
    call,
    evenly,
    play,
    play_cases,
    random_counts,
    random_values,
    refused,
)


def random_shape(rng, least_axes=0, least_extent=0):
    axes = rng.integers(least_axes, 5)
    return tuple(rng.integers(least_extent, [1, 300, 30, 12, 7][axes], axes).tolist())


def random_storage(rng, shape):
    storage = {"gzip": int(rng.choice([0, 0, 1, 6])), "checksum": bool(rng.random() < 0.3)}
    if shape and rng.random() < 0.5:
        storage["chunks"] = [int(rng.integers(extent // 5 + 1, extent + 3)) for extent in shape]
    return storage


def random_transfer(rng):
    options = [{}, {"slab_bytes": 256}, {"slab_bytes": 2048}, {"collective": True}]
    return options[rng.integers(len(options))]


def holds(path, datasets, also=lambda file: None):
    def check(outcome):
        assert outcome.error is None
        if path.suffix == ".zarr":
            for name, values in datasets.items():
                assert_same(zarr.open_array(path / name)[...], values, f"{name} in {path}")
            return
        with h5py.File(path) as file:
            for name, values in datasets.items():
                assert_same(file[name][()], values, f"{name} in {path}")
            also(file)

    return check


def stored_as(name, shape, storage):
    def check(file):
        dataset = file[name]
        if shape == () or 0 in shape:
            return
        assert dataset.compression_opts == (storage["gzip"] or None)
        assert dataset.shuffle == (storage["gzip"] > 0 and dataset.dtype.itemsize > 1)
        assert dataset.fletcher32 == storage["checksum"]
        if "chunks" in storage:
            assert dataset.chunks == tuple(np.minimum(storage["chunks"], shape))

    return check


def whole_datasets(rng, folder, ranks, suffix=".h5"):
    for number, dtype in enumerate(DTYPES * 4):
        path = folder / f"whole{number}{suffix}"
        x = random_values(rng, random_shape(rng), dtype)
        storage = random_storage(rng, x.shape)
        job = [
            call("create", path=path, **random_transfer(rng)),
            call("write", name="a/b/x", x=at_random(rng, x, ranks), **storage),
            COMMIT,
        ]
        yield job, holds(path, {"a/b/x": x}, stored_as("a/b/x", x.shape, storage))


def known_traps(rng, folder, ranks):
    """Empty shards, an empty dataset, and ranges with small gaps between them."""
    counts = {1: [9], 2: [0, 9], 3: [7, 0, 2], 4: [3, 4, 0, 2]}[ranks]
    splits = [
        Split(random_values(rng, (9, 3)), 0, counts),
        evenly(np.zeros((0, 3)), ranks),
        evenly(random_values(rng, (20011, 4)), ranks, 1),
        evenly(random_values(rng, (20011, 5), "int16"), ranks),
        evenly(random_values(rng, (3, 20011 * ranks)), ranks, 1),
    ]
    transfers = [
        {},
        {"slab_bytes": 4096},
        {"collective": True, "slab_bytes": 1000},
        {"hints": {"cb_nodes": "1", "striping_factor": "2"}},
    ]
    for number, (transfer, gzip) in enumerate(itertools.product(transfers, [0, 1])):
        path = folder / f"traps{number}.h5"
        writes = [call("write", name=f"x{i}", x=x, gzip=gzip) for i, x in enumerate(splits)]
        job = [call("create", path=path, **transfer), *writes, COMMIT]
        yield job, holds(path, {f"x{i}": x.whole for i, x in enumerate(splits)})


def pieces_per_rank(rng, folder, ranks, suffix=".h5"):
    for number in range(8):
        path = folder / f"pieces{number}{suffix}"
        pieces = [random_values(rng, random_shape(rng), rng.choice(DTYPES)) for _ in range(ranks)]
        job = [
            call("create", path=path, slab_bytes=512),
            by_rank(call("write_per_rank", name="p", x=x, gzip=number % 2) for x in pieces),
            COMMIT,
            by_rank(call("read_per_rank", name="p", rank=(r + 1) % ranks) for r in range(ranks)),
        ]

        def check(outcome, path=path, pieces=pieces):
            holds(path, {f"p/{rank}": x for rank, x in enumerate(pieces)})(outcome)
            for rank, piece in enumerate(outcome.pieces()):
                assert_same(piece.values, pieces[(rank + 1) % ranks])

        yield job, check


def random_boxes(rng, shape, count):
    """Cuts a shape again and again, on any axis, and shuffles the parts."""
    boxes = [[slice(0, extent) for extent in shape]]
    while len(boxes) < count:
        box = boxes.pop(rng.integers(len(boxes)))
        axis = rng.integers(len(shape))
        cut = int(rng.integers(box[axis].start, box[axis].stop + 1))
        for part in slice(box[axis].start, cut), slice(cut, box[axis].stop):
            boxes.append([*box[:axis], part, *box[axis + 1 :]])
    return [tuple(boxes[i]) for i in rng.permutation(count)]


def corner(box):
    return [part.start for part in box]


def blocks(rng, folder, ranks, suffix=".h5"):
    for number in range(14):
        path = folder / f"blocks{number}{suffix}"
        x = random_values(rng, random_shape(rng, 2, 1), DTYPES[number])
        storage = random_storage(rng, x.shape)
        again = random_boxes(rng, x.shape, ranks)
        grid = {"name": "u", "shape": x.shape}
        job = [
            call("create", path=path, **random_transfer(rng)),
            by_rank(
                call("write_block", x=x[box], offset=corner(box), **grid, **storage)
                for box in random_boxes(rng, x.shape, ranks)
            ),
            COMMIT,
            by_rank(
                call("read_block", x=np.zeros_like(x[box]), offset=corner(box), **grid)
                for box in again
            ),
        ]

        def check(outcome, path=path, x=x, again=again):
            holds(path, {"u": x})(outcome)
            for piece, box in zip(outcome.pieces(), again, strict=True):
                assert_same(piece.values, x[box])

        yield job, check


def regions(rng, folder, ranks, suffix=".h5"):
    for number, dtype in enumerate(DTYPES * 2):
        is_npy = number % 3 == 0
        path = folder / f"regions{number}{'.npy' if is_npy else suffix}"
        name = "" if is_npy else "x"
        x = random_values(rng, random_shape(rng, 1, 1), dtype)
        storage = {} if is_npy else random_storage(rng, x.shape)
        job = [
            call("create", path=path, **random_transfer(rng)),
            call("declare", name=name, shape=x.shape, dtype=dtype, **storage),
            *(
                call("write_region", name=name, x=at_random(rng, x[box], ranks), offset=corner(box))
                for box in random_boxes(rng, x.shape, 5)
            ),
            COMMIT,
        ]
        yield job, is_npy_of(path, x) if is_npy else holds(path, {"x": x})


def is_npy_of(path, x):
    def check(outcome):
        assert outcome.error is None
        assert_same(np.load(path), x)
        assert np.load(path, mmap_mode="r").offset % 64 == 0

    return check


def npy_files(rng, folder, ranks):
    for dtype in DTYPES:
        path = folder / f"{dtype}: größe 1.npy"
        x = random_values(rng, random_shape(rng), dtype)
        job = [call("create", path=path), call("write", x=at_random(rng, x, ranks)), COMMIT]
        yield job, is_npy_of(path, x)


def grow_and_cut(rng, ranks, x, axis, storage):
    """Random appends, truncations and commits, and what NumPy makes of them."""
    calls = []
    for step in range(6):
        if step > 0 and rng.random() < 0.3:
            extent = int(rng.integers(x.shape[axis] + 1))
            calls.append(call("truncate", name="x", extent=extent, axis=axis))
            x = x.take(range(extent), axis)
        else:
            shape = list(x.shape)
            shape[axis] = int(rng.integers(0, 14))
            more = random_values(rng, shape, x.dtype.newbyteorder("="))
            calls.append(
                call("append", name="x", x=at_random(rng, more, ranks), axis=axis, **storage)
            )
            x = np.concatenate([x, more], axis)
        if rng.random() < 0.3:
            calls.append(COMMIT)
    return [*calls, COMMIT], x


def series(rng, folder, ranks, suffix=".h5"):
    for number, dtype in enumerate(DTYPES):
        path = folder / f"series{number}{suffix}"
        shape = random_shape(rng, 1, 1)
        axis = int(rng.integers(-len(shape), len(shape)))
        start = np.zeros(shape, dtype).take([], axis)
        calls, x = grow_and_cut(rng, ranks, start, axis, random_storage(rng, shape))
        opening = call("update", path=path, in_place=number % 2 == 0, **random_transfer(rng))
        yield [opening, *calls], holds(path, {"x": x})


def series_begun_by_h5py(rng, folder, ranks):
    kinds = [
        ({}, {"dtype": ">f8"}),
        ({}, {"dtype": "i4", "fillvalue": 7, "scaleoffset": 0}),
        ({"userblock_size": 1024}, {"dtype": "f4", "compression": "gzip", "fletcher32": True}),
        ({"libver": ("v110", "v110")}, {"dtype": "c8", "compression": "gzip", "shuffle": True}),
        ({"libver": ("v110", "v110"), "fs_strategy": "page", "fs_persist": True}, {"dtype": "u2"}),
    ]
    for number, ((file_options, options), in_place) in enumerate(itertools.product(kinds, [0, 1])):
        path = folder / f"theirs{number}.h5"
        if "scaleoffset" in options and os.environ["HDF5_VERSION"] in ("1.14.5", "1.14.6"):
            continue  # Their own h5dump cannot read a chunk that this filter left at full width.
        start = random_values(rng, (5, 6), options["dtype"])
        with h5py.File(path, "w", **file_options) as file:
            file.create_dataset("x", data=start, chunks=(4, 4), maxshape=(None, 6), **options)
        calls, x = grow_and_cut(rng, ranks, start, 0, {})
        y = random_values(rng, (40, 9))
        job = [
            call("update", path=path, in_place=bool(in_place), slab_bytes=256),
            call("write", name="y", x=evenly(y, ranks)),
            *calls,
        ]
        yield job, holds(path, {"x": x, "y": y})

    path, full = folder / "full.h5", random_values(rng, (9, 6))
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=full, chunks=(4, 4), maxshape=(9, 6))
    job = [call("update", path=path), call("truncate", name="x", extent=5), call("commit")]
    yield job, holds(path, {"x": full[:5]})


def every_kind_of_write(folder, ranks):
    rng = np.random.default_rng(ranks)
    kinds = [whole_datasets, known_traps, pieces_per_rank, blocks, regions, npy_files]
    kinds += [series, series_begun_by_h5py]
    return [case for kind in kinds for case in kind(rng, folder, ranks)]


@pytest.mark.parametrize("ranks", RANKS)
def test_h5py_and_numpy_read_what_was_written(tmp_path, ranks):
    cases = every_kind_of_write(tmp_path, ranks)
    play_cases(ranks, cases, environment={"SHARDWISE_THREADS": "2" if ranks == 1 else "1"})
    assert {path.suffix for path in tmp_path.iterdir()} == {".h5", ".npy"}


def test_every_dtype_and_attribute_suits_h5py_and_h5dump(tmp_path):
    rng = np.random.default_rng(0)
    path = tmp_path / "a file: größe.h5"
    arrays = {dtype: random_values(rng, (2, 3), dtype) for dtype in DTYPES}
    brain = np.array([1.5, -2, 2.0**100, np.inf], ml_dtypes.bfloat16)
    texts = {"units": "m/s", "größe": 'µ "quoted"\n', "empty": "", "long": "x" * 100_000}
    others = {"scalar": np.array(2.5), "none": np.zeros((0, 2)), "large": np.arange(20_000)}
    job = [call("create", path=path), call("write", name="bfloat16", x=brain)]
    for name, x in arrays.items():
        job += [
            call("write", name=f"größe/{name}", x=evenly(x, 2), gzip=1, checksum=True),
            call("set_attribute", name="größe", key=name, text="to be replaced"),
            call("set_attribute", name="größe", key=name, x=x),
        ]
    job += [call("set_attribute", key=key, text=text) for key, text in texts.items()]
    job += [call("set_attribute", key=key, x=x) for key, x in others.items()]
    job += [COMMIT, call("read", name="bfloat16"), *(call("attribute", key=key) for key in texts)]
    (outcome,) = play(2, [job])

    assert_same(outcome.result(-5), brain)
    assert [outcome.result(i) for i in range(-4, 0)] == list(texts.values())
    with h5py.File(path, libver=("earliest", "v108")) as file:
        assert np.array_equal(file["bfloat16"].astype("f4")[()], brain.astype("f4"))
        for name, x in arrays.items():
            assert_same(file["größe"][name][()], x)
            assert_same(file["größe"].attrs[name], x)
        assert {key: file.attrs[key].decode() for key in texts} == texts
        for key, x in others.items():
            assert_same(file.attrs[key], x)

    dump = subprocess.run(["h5dump", "-B", path], capture_output=True, check=True)
    assert dump.stderr == b""
    for words in b"SUPERBLOCK_VERSION 2", b'H5T_IEEE_F64LE "r"', b'"TRUE"', b"H5T_STD_U16LE":
        assert words in dump.stdout
    assert str(arrays["int64"][1, 2]).encode() in dump.stdout


def test_chunks_attributes_and_links(tmp_path):
    path, source = tmp_path / "x.h5", tmp_path / "source.h5"
    with h5py.File(source, "w") as file:
        file["x"] = [1.0]
        file.attrs["names"] = ["a", "bc"]
        file.attrs["pair"] = np.array([(1, 2.5)], "i4,f8")
        file.attrs["swapped"] = np.array([1, 2], ">i2")
        file.attrs["points"] = file["x"].ref
        file.attrs["left"] = 1
        file["outside"] = h5py.ExternalLink("x.h5", "/")
    x = np.zeros((700, 500))
    x[::7] = 1

    def chosen_well(file):
        assert 256 << 10 <= np.prod(file["x"].chunks) * 8 <= 1 << 20
        assert file["x"].id.get_storage_size() < x.nbytes / 50
        assert 700 % file["frames"].chunks[0] == 0
        assert file["history"].chunks[0] >= 1000
        assert list(file.attrs) == ["names", "pair", "swapped"]
        assert list(file.attrs["names"]) == ["a", "bc"]
        assert file.attrs["pair"].tolist() == [(1, 2.5)]
        assert file.attrs["swapped"].dtype == ">i2"

    def check(outcome):
        holds(path, {"x": x, "frames": x}, chosen_well)(outcome)
        assert outcome.result(-2) == ["points"]

    job = [
        call("create", path=path),
        call("write", name="x", x=evenly(x, 2), gzip=4),
        call("append", name="frames", x=evenly(x, 2)),
        call("append", name="history", x=np.zeros(1)),
        call("copy_attributes", path=source, leave=["left"]),
        COMMIT,
    ]
    through_link = [call("update", path=source), call("write", name="outside/y", x=x[0])]
    play_cases(2, [(job, check), (through_link, refused("is a link to 'x.h5:/'"))])


@pytest.mark.parametrize("transfer", [{}, {"collective": True}])
def test_a_tall_array_split_on_its_last_axis_goes_out_in_long_bounded_writes(tmp_path, transfer):
    rng = np.random.default_rng(0)
    x = random_values(rng, (1 << 16, 4))
    slab = 1 << 17
    job = [
        call("watch", path=tmp_path),
        call("create", path=tmp_path / "x.h5", slab_bytes=slab, **transfer),
        call("write", name="x", x=Split(x, 1, random_counts(rng, 4, 3))),
        COMMIT,
    ]
    (outcome,) = play(3, [job])
    holds(tmp_path / "x.h5", {"x": x})(outcome)
    sizes = [
        size for rank in range(3) for kind, _, _, size, _ in outcome.calls(rank) if kind == "write"
    ]
    assert sum(sizes) >= x.nbytes
    assert len(sizes) < x.nbytes / slab + 20
    assert max(sizes) <= 3 * slab
