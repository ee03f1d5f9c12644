"""What other programs write, as Shardwise reads it. The fixtures are made here."""

import gzip
import itertools
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (it teaches h5py the filters)
import numpy as np
import pytest
import scipy.io
from playing import (
    DTYPES,
    RANKS,
    assert_same,
    call,
    gives,
    play,
    play_cases,
    random_counts,
    random_values,
    refused,
)

SHAPE = (11, 6, 9)


def reading(path, name="", **options):
    return [call("open", path=path), call("read", name=name, **options)]


def random_selector(rng, extent):
    if extent > 0 and rng.random() < 0.15:
        return int(rng.integers(-extent, extent))
    step = int(rng.choice([1, 1, 1, 2, 3, -1, -2, 7]))
    if rng.random() < 0.5:
        return slice(None, None, step)
    ends = sorted(rng.integers(0, extent + 2, 2).tolist())
    return slice(*(ends if step > 0 else ends[::-1]), step)


def random_read(rng, ranks, path, name, whole):
    axes = rng.integers(whole.ndim + 1)
    selection = tuple(random_selector(rng, extent) for extent in whole.shape[:axes])
    expected = np.asarray(whole[selection])
    options = {"selection": selection}
    if expected.ndim > 0 and rng.random() < 0.85:
        options["axis"] = int(rng.integers(-expected.ndim, expected.ndim))
        if rng.random() < 0.5:
            options["counts"] = random_counts(rng, expected.shape[options["axis"]], ranks)
    transfers = [{}, {}, {"slab_bytes": 64}, {"slab_bytes": 500}, {"collective": True}]
    transfers += [{"collective": True, "slab_bytes": 200}]
    transfer = transfers[rng.integers(len(transfers))]
    job = [call("open", path=path, **transfer), call("read", name=name, **options)]

    def check(outcome):
        assert_same(outcome.result(), expected, f"{path.name} {name} {options} {transfer}")
        if "counts" in options:
            shards = [piece.values.shape[options["axis"]] for piece in outcome.pieces()]
            assert shards == options["counts"]

    return job, check


def compact():
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_layout(h5py.h5d.COMPACT)
    return {"dcpl": properties}


def write_virtual(file, name, sources, shape):
    layout = h5py.VirtualLayout((len(sources), *shape), "f8")
    for i, (path, source) in enumerate(sources):
        layout[i] = h5py.VirtualSource(path, source, shape)
    file.create_virtual_dataset(name, layout, fillvalue=-1)


@pytest.fixture(scope="module")
def readable(tmp_path_factory):
    """(path, name, values) for every way of storing an array."""
    folder = tmp_path_factory.mktemp("readable")
    rng = np.random.default_rng(0)
    found = []
    storages = [
        dict,
        compact,
        lambda: {"chunks": (4, 6, 2)},
        lambda: {"chunks": (3, 2, 9), "compression": "gzip", "shuffle": True, "fletcher32": True},
    ]
    styles = {"old.h5": {}, "block.h5": {"userblock_size": 512, "libver": ("v110", "v110")}}
    for file_name, style in styles.items():
        with h5py.File(folder / file_name, "w", **style) as file:
            for i, (dtype, order) in enumerate(itertools.product(DTYPES, "<>")):
                x = random_values(rng, SHAPE, np.dtype(dtype).newbyteorder(order))
                for j in 0, 1 + i % 3:
                    name = f"{order} {dtype}/{j}"
                    file.create_dataset(name, data=x, **storages[j]())
                    found.append((folder / file_name, name, x))

    path = folder / "größe: links.h5"
    x = random_values(rng, SHAPE)
    with h5py.File(folder / "far.h5", "w") as file:
        file["pad"] = np.zeros(100)
        file["g/x"] = x
    with h5py.File(path, "w") as file:
        file["x"] = -x
        file["soft"] = h5py.SoftLink("/x")
        file["external"] = h5py.ExternalLink("far.h5", "/g/x")
        file["mounted"] = h5py.ExternalLink("far.h5", "/g")
        write_virtual(file, "virtual", [("far.h5", "g/x"), (".", "x")], SHAPE)
        file["scalar"] = np.float32(2.5)
        file["empty"] = np.zeros((0, 3), "i2")
        file["wide"] = random_values(rng, (5, 70_000), "u4")
        file["tall"] = random_values(rng, (40_000, 4))
        file.create_dataset("unwritten", SHAPE, "i4", fillvalue=7)
        file.create_dataset("sparse", SHAPE, "i4", fillvalue=7, chunks=(2, 2, 2))[3] = 1
        file.create_dataset("scaled", data=np.arange(50).reshape(5, 10), scaleoffset=0)
        file.create_dataset("enum", data=[0, 5, 5], dtype=h5py.enum_dtype({"A": 0, "B": 5}, ">i2"))
        file.create_dataset("raw", data=x, external=[(folder / "x.raw", 0, h5py.h5f.UNLIMITED)])
        found += [
            (path, name, file[name][()]) for name in [*file, "mounted/x"] if name != "mounted"
        ] * 4

    versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
    for i, (dtype, order, layout) in enumerate(itertools.product(DTYPES, "<>", "CF")):
        x = random_values(rng, SHAPE, np.dtype(dtype).newbyteorder(order)).copy(layout)
        with (folder / f"{i}.npy").open("wb") as file:
            np.lib.format.write_array(file, x, next(versions))
        found.append((folder / f"{i}.npy", "", x))
    for name, x in {"scalar": np.array(3 + 4j), "empty": np.zeros((2, 0), "u1")}.items():
        np.save(folder / f"{name}.npy", x)
        found.append((folder / f"{name}.npy", "", x))
    return found


@pytest.mark.parametrize("ranks", RANKS)
def test_any_selection_and_split_equals_numpy(readable, ranks):
    rng = np.random.default_rng(ranks)
    cases = [random_read(rng, ranks, path, name, np.asarray(x)) for path, name, x in readable]
    cases += [
        (reading(path, name, axis=1), gives(x)) for path, name, x in readable if name == "tall"
    ][:1]
    play_cases(ranks, cases)


def matlab_cases(folder):
    path = folder / "data.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["z"] = np.array([[(1, 2)], [(3, -4)]], [("real", "f8"), ("imag", "f8")])
        file["z"].attrs["MATLAB_class"] = np.bytes_("double")
        file["empty"] = np.array([0, 3], "u8")
        file["empty"].attrs.update(MATLAB_empty=np.uint8(1), MATLAB_class=np.bytes_("single"))
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    yield reading(path, "z", axis=0), gives(np.array([[1 + 2j, 3 - 4j]]))
    yield reading(path, "empty", axis=0), gives(np.zeros((0, 3), "f4"))


def stored_value_cases(folder):
    path = folder / "packed.nc"
    packed = np.array([-1, 2, -32767], "i2")
    with h5py.File(path, "w", track_order=True) as file:
        file["t"] = packed
        file["t"].attrs.update(
            scale_factor=[0.5], _FillValue=packed[2:], _Unsigned=np.bytes_("true")
        )
        file["t"].attrs.update(title="größe", columns=["a", "b"], nothing=h5py.Empty("S1"))
        file["t"].attrs["pair"] = np.zeros(1, "i4,f4")
        file["wide"] = np.array([300, -5, 2])
        file["real"] = np.array([2.9, -2.9])
    yield reading(path, "t", axis=0, unpack=False), gives(packed)
    yield reading(path, "wide", axis=0, dtype="uint8"), gives(np.array([44, 251, 2], "u1"))
    yield reading(path, "real", dtype="int8"), gives(np.array([2, -2], "i1"))

    def attribute(key):
        return [call("open", path=path), call("attribute", name="t", key=key)]

    def says(text):
        def check(outcome):
            assert outcome.result() == text

        return check

    yield attribute("scale_factor"), gives(np.array([0.5]))
    for key, text in {
        "_Unsigned": "true",
        "title": "größe",
        "columns": "a\nb",
        "nothing": "",
    }.items():
        yield attribute(key), says(text)
    yield attribute("pair"), refused("'pair'", "compound")
    yield attribute("units"), refused("no attribute 'units'", "'title'")

    loose = folder / "bools.npy"
    np.save(loose, np.array([0, 1, 2, 255], "u1").view(bool))
    yield reading(loose), gives(np.array([False, True, True, True]))


def unwritten_value_cases(folder):
    path = folder / "unfilled.h5"
    with h5py.File(path, "w") as file:
        file["sevens"] = np.full(3000, 7.0)
        for name, chunks in {"contiguous": None, "chunked": (100,)}.items():
            properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)  # As netCDF's NC_NOFILL does.
            if chunks:
                properties.set_chunk(chunks)
            space = h5py.h5s.create_simple((3000,))
            h5py.h5d.create(file.id, name.encode(), h5py.h5t.IEEE_F64LE, space, properties)
        file["chunked"][:100] = 1
        write_virtual(file, "virtual", [(".", "chunked")], (3000,))
    begun = (np.arange(3000) < 100).astype("f8")
    for name, x in {"contiguous": 0 * begun, "chunked": begun, "virtual": begun[None]}.items():
        # The first read leaves its values in the memory that the second gets.
        yield [*reading(path, "sevens"), call("read", name=name)], gives(x, name)

    sources = [(f"source{i}.h5", "x") for i in range(120)]
    for source, name in sources:
        with h5py.File(folder / source, "w") as file:
            file[name] = np.ones(2)
    with h5py.File(folder / "many.h5", "w") as file:
        write_virtual(file, "x", sources, (2,))
    job = reading(folder / "many.h5", "x")
    yield job, gives(np.ones((120, 2)))
    yield [call("limit_open_files", spare=60), *job], refused("source", "ulimit -n")


def refused_dataset_cases(folder):
    path = folder / "odd.h5"
    with h5py.File(path, "w") as file:
        file["string"] = "text"
        file["compound"] = np.zeros(2, [("real", "f4"), ("img", "f4")])
        file["long double"] = np.zeros(2, np.longdouble)
        file["null dataspace"] = h5py.Empty("f4")
        file["named datatype"] = np.dtype("f4")
        file["group/member"] = 1
        file.create_dataset("filter zfp", (4,), "i4", compression=32013, allow_unknown_filter=True)
        file["nowhere"] = h5py.SoftLink("/nowhere else")
        file["absent.h5"] = h5py.ExternalLink("absent.h5", "/x")
        write_virtual(file, "gone.h5", [("gone.h5", "x")], (3,))
        write_virtual(file, "lost", [(".", "lost source")], (3,))
        names = list(file)
        write_virtual(file, "circle", [(".", "circle")], (3,))
        file.create_dataset("sum", data=np.arange(100), fletcher32=True)
        at = file["sum"].id.get_chunk_info(0).byte_offset
    with path.open("r+b") as file:
        file.seek(at + 17)
        file.write(b"!")
    for name in names:

        def check(outcome, name=name):
            refused("odd.h5")(outcome)
            assert name in outcome.error.replace(f"'/{name}'", "", 1)

        yield reading(path, name), check
    yield reading(path, "circle"), refused("lead back")
    yield reading(path, "sum", axis=0), refused("odd.h5", "checksum")
    yield reading(path, "group/membr"), refused("no '/group/membr'", "holds 'member'")

    for words, x in {
        "string": np.array(["a"]),
        "compound": np.zeros(2, [("a]'", "f4", (2,)), ("b", [("c", "i1")])]),
        "pickled": np.array([None]),
        "datetime64": np.zeros(1, "M8[s]"),
    }.items():
        np.save(folder / f"{len(words)}.npy", x)
        yield reading(folder / f"{len(words)}.npy"), refused(words)


def write_series(file, name, pattern, length):
    """A virtual dataset of as many blocks as there are files whose names fit the pattern."""
    space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
    space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (length,), (length,))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, pattern.encode(), b"x", h5py.h5s.create_simple((length,)))
    h5py.h5d.create(file.id, name.encode(), h5py.h5t.NATIVE_DOUBLE, space, dcpl=creation).close()


def misfit_source_cases(folder):
    path = folder / "misfit.h5"
    for name, length in {"even0": 4, "even1": 4, "uneven0": 4, "uneven1": 3}.items():
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file["x"] = np.arange(float(length))
    with h5py.File(path, "w") as file:
        file["four"] = np.arange(4.0)
        file["neighbour"] = np.full(4, 666.0)
        file["square"] = np.arange(9.0).reshape(3, 3)
        file.create_dataset("growing", data=np.arange(4.0), maxshape=(None,))

        def mapped(name, source, shape, part=...):
            taken = h5py.VirtualSource(".", source, shape)[part]
            layout = h5py.VirtualLayout(taken.shape, "f8")
            layout[...] = taken
            file.create_virtual_dataset(name, layout)

        mapped("whole", "four", (8,))
        mapped("part", "four", (8,), np.s_[2:5])
        mapped("axes", "four", (2, 2), np.s_[:1, :])
        mapped("narrower", "square", (2, 2))
        mapped("unfinished", "growing", (8,))
        mapped("nested", "whole", (8,))
        mapped("inside", "four", (8,), np.s_[1:4])
        mapped("grown", "growing", (3,))
        write_series(file, "even", "even%b.h5", 4)
        write_series(file, "uneven", "uneven%b.h5", 4)
        layout = h5py.VirtualLayout((4,), "f8", maxshape=(None,))
        endless = np.s_[: h5py.h5s.UNLIMITED]
        layout[endless] = h5py.VirtualSource(file["growing"])[endless]
        file.create_virtual_dataset("endless", layout)
    for name in ("whole", "part", "axes", "narrower", "unfinished", "nested", "uneven"):
        yield reading(path, name), refused("does not fit the part that is mapped")
    fitting = {"inside": [1, 2, 3], "grown": [0, 1, 2], "endless": [0, 1, 2, 3]}
    for name, x in (fitting | {"even": [0, 1, 2, 3] * 2}).items():
        yield reading(path, name), gives(np.array(x, float), name)


def external_storage_cases(folder):
    home = folder.resolve() / "home"
    (home / "below").mkdir(parents=True)
    (folder / "home2").mkdir()
    x = np.arange(6.0)
    secret = home.parent / "home2/secret"
    for raw in (secret, home / "below/raw"):
        x.tofile(raw)
    (home / "link").symlink_to(secret)
    (home / "door").symlink_to(secret.parent)
    os.mkfifo(home / "pipe")
    outside = {
        "absolute": secret,
        "dots": home / "../home2/secret",
        "link": home / "link",
        "door": home / "door/secret",
        "relative": os.path.relpath(secret),
    }
    path = home / "external.h5"
    with h5py.File(path, "w") as file:

        def stored(name, *parts, file=file):
            file.create_dataset(name, (6,), "f8", external=parts)

        for name, raw in outside.items():
            stored(name, (raw, 0, 48))
        stored("second", (home / "below/raw", 0, 16), (secret, 16, 32))
        stored("inside", (home / "below/raw", 0, 8), (home / "below/raw", 8, 99), (secret, 0, 8))
        stored("short", (home / "below/raw", 8, h5py.h5f.UNLIMITED))
        stored("missing", (home / "missing", 0, 48))
        stored("pipe", (home / "pipe", 0, 48))
        write_virtual(file, "virtual", [(".", "absolute")], (6,))
        write_virtual(file, "virtual short", [(".", "short")], (6,))
        with h5py.File(home / "block0.h5", "w") as block:
            stored("x", (secret, 0, 48), file=block)
        write_series(file, "series", "block%b.h5", 6)
        file["linked"] = h5py.ExternalLink("block0.h5", "/x")

    def lists_secret(outcome):
        assert outcome.result()[0]["external_files"][-1] == str(secret)

    for name in (*outside, "second", "virtual", "series", "linked"):
        yield reading(path, name), refused(str(secret), "outside", "allow_external")
        yield reading(path, name, allow_external=True), gives(x[None] if name == "virtual" else x)
        yield [call("open", path=path), call("walk", name=name)], lists_secret
    block = call("read_block", name="link", x=np.zeros(6), shape=[6], offset=[0])
    yield [call("open", path=path), block], refused("outside")
    yield [call("open", path=path), block | {"allow_external": True}], gives(x)
    yield reading(path, "inside"), gives(x)
    for name in ("short", "virtual short"):
        yield reading(path, name), refused("truncated", "48 of its 56 bytes")
    for name in ("missing", "pipe"):
        yield reading(path, name), refused(f"{name}' is missing, or is not a regular file")


def test_relative_external_names_are_judged_where_hdf5_looks_for_them(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    np.zeros(3).tofile(tmp_path / "x.raw")
    np.ones(3).tofile(tmp_path / "data/x.raw")
    with h5py.File(tmp_path / "data/x.h5", "w") as file:
        file.create_dataset("x", (3,), "f8", external=[("x.raw", 0, 24)])
    job = reading(tmp_path / "data/x.h5", "x")
    monkeypatch.chdir(tmp_path)
    play_cases(1, [(job, refused("outside", "HDF5_EXTFILE_PREFIX"))])
    play_cases(1, [(job, gives(np.ones(3)))], environment={"HDF5_EXTFILE_PREFIX": "${ORIGIN}"})
    monkeypatch.chdir(tmp_path / "data")
    play_cases(1, [(job, gives(np.ones(3)))])
    play_cases(1, [(job, refused("outside"))], environment={"HDF5_EXTFILE_PREFIX": "${ORIGIN}/.."})


def other_format_cases(folder):

    np.save(folder / "whole.npy", np.arange(100))
    with h5py.File(folder / "whole.h5", "w") as file:
        file["x"] = np.arange(1000)
    npy, hdf5 = (folder / "whole.npy").read_bytes(), (folder / "whole.h5").read_bytes()
    contents = [
        ("CSV", b"a,b\n1,2\n"),
        ("HDF4", b"\x0e\x03\x13\x01" + bytes(60)),
        ("MATLAB file older than 7.3", b"MATLAB 5.0 MAT-file" + bytes(200)),
        ("MATLAB 4", np.array([0, 1, 1, 0, 2], "<i4").tobytes() + b"x\0" + bytes(8)),
        ("gzip", gzip.compress(hdf5)),
        ("empty", b""),
        ("not an HDF5", bytes(range(256))),
        *(("truncated", hdf5[:length]) for length in (4, 8, 50, 500, len(hdf5) - 1)),
        *(("truncated", npy[:length]) for length in (3, 7, 9, 60, len(npy) - 1)),
    ]
    for number, (words, content) in enumerate(contents):
        path = folder / f"file{number}.h5"
        path.write_bytes(content)
        yield [call("open", path=path)], refused(path.name, words)
        if content:
            yield [call("update", path=path)], refused(path.name)
    yield [call("open", path=folder / "missing.h5")], refused("missing.h5", "No such file")
    yield [call("open", path=folder)], refused("a folder")
    yield [call("create", path=folder)], refused("a folder")
    yield [call("create", path=folder / "no/x.h5")], refused("no/x.h5", "No such file")


def tree_cases(folder):
    path = folder / "tree.h5"
    with h5py.File(path, "w") as file:
        x = file.create_dataset(
            "g/x", data=np.ones((6, 4), ">i2"), chunks=(2, 4), maxshape=(6, None), compression=3
        )
        x.attrs.update(units="m", pair=np.zeros(1, "i4,f4"))
        file["g/up"] = file["/"]
        file["soft"] = h5py.SoftLink("/g")
        file["void"] = h5py.SoftLink("/none")
        stored_bytes = x.id.get_storage_size()

    def check(outcome):
        entries = {entry.pop("name"): entry for entry in outcome.result()}
        assert [(name, entry["kind"], entry["link_target"]) for name, entry in entries.items()] == [
            ("/", "group", ""),
            ("/g", "group", ""),
            ("/g/up", "group", ""),
            ("/g/x", "dataset", ""),
            ("/soft", "group", "/g"),
            ("/void", "other", "/none"),
        ]
        expected = {"shape": [6, 4], "chunks": [2, 4], "filters": ["gzip"], "gzip": 3}
        expected |= {"stored_type": "big-endian int16", "unlimited_axes": [1]}
        assert entries["/g/x"].items() >= (expected | {"stored_bytes": stored_bytes}).items()
        assert {k: bool(v) for k, v in entries["/g/x"]["attributes"].items()} == {
            "pair": True,
            "units": False,
        }

    yield [call("open", path=path), call("walk")], check


@pytest.mark.parametrize("ranks", [1, 3])
def test_odd_files_are_read_as_stored_or_refused_by_name(tmp_path, ranks):
    kinds = [
        matlab_cases,
        stored_value_cases,
        unwritten_value_cases,
        refused_dataset_cases,
        misfit_source_cases,
        external_storage_cases,
        other_format_cases,
        tree_cases,
    ]
    play_cases(ranks, [case for kind in kinds for case in kind(tmp_path)])
    assert not list(tmp_path.glob(".*"))


def test_the_conversions_work_as_printed(tmp_path):

    table = np.array([[1.5, -2e-3], [np.nan, 4.0]])
    texts = {
        "it's $HOME.csv": ("1.5,-2e-3\nnan,4\n", ""),
        "-excel.csv": ("\ufeffa;b\r\n1.5;-2e-3\r\n;4\r\n", "['b']"),
        "tabs.tsv": ("name\ta\tb\nx y\t1.5\t-2e-3\nz\tnan\t4\n", "['b']"),
        "savetxt.txt": ("  1.5  -2e-3\nnan 4\n", ""),
    }
    for name, (text, _) in texts.items():
        (tmp_path / name).write_text(text)
    for version in "45":
        scipy.io.savemat(tmp_path / f"{version}.mat", {"x": table}, format=version)
    paths = sorted(tmp_path.iterdir())
    for outcome in play(1, [[call("open", path=path)] for path in paths]):
        command = outcome.error.split("convert it with: ")[1]
        folders = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": folders})
    cases = [
        (reading(tmp_path / f"{name}.npy", field), gives(table[:, 1] if field else table, name))
        for name, (_, field) in texts.items()
    ]
    play_cases(1, cases)
    for version in "45":
        np.testing.assert_array_equal(np.load(tmp_path / f"{version}.mat.npz")["x"], table)


def reference_reading(path, name):
    if path.suffix == ".npy":
        return np.load(path)
    with h5py.File(path) as file, warnings.catch_warnings(action="ignore"):
        x = np.asarray(file[name][()])
        if "MATLAB_empty" in file[name].attrs:
            is_text = file[name].attrs["MATLAB_class"] == b"char"
            return np.zeros(x[::-1], "u2" if is_text else "f8")
    return x["real"] + 1j * x["imag"] if x.dtype.names == ("real", "imag") else x


@pytest.mark.exhaustive
@pytest.mark.parametrize("ranks", RANKS)
def test_samples_equal_h5py_or_are_refused_with_a_cause(ranks):
    folder = os.environ.get("SHARDWISE_SAMPLES")
    if not folder:
        pytest.skip("SHARDWISE_SAMPLES names no folder")
    suffixes = {".h5", ".h5ad", ".hdf5", ".HDF5", ".nc", ".mat", ".npy"}
    paths = sorted(path for path in Path(folder).iterdir() if path.suffix in suffixes)
    paths = [path for path in paths if path.suffix == ".npy" or h5py.is_hdf5(path)]
    trees = play(ranks, [[call("open", path=path), call("walk", unpack=False)] for path in paths])
    causes = ["compound", "string", "newer format", "null dataspace", "long double"]
    causes += ["reference", "variable-length", "opaque", "array", "is a link", "named datatype"]

    cases, refusals = [], 0
    for path, tree in zip(paths, trees, strict=True):
        for entry in tree.result():
            job = reading(path, entry["name"], axis=-1, unpack=False)
            if entry["unreadable"]:
                assert any(cause in entry["unreadable"] for cause in causes), (path, entry)
                cases.append((job, refused()))
                refusals += 1
            elif entry["kind"] == "dataset":
                cases.append((job, gives(reference_reading(path, entry["name"]), (path, entry))))
    play_cases(ranks, cases)
    print(f"\n{len(paths)} files: {len(cases) - refusals} datasets equal, {refusals} refused")


@pytest.mark.parametrize("ranks", [1, 2])
def test_long_runs_with_gaps_between_them_in_memory_backed_storage(ranks):
    whole = np.random.default_rng(8).random((1100, 600))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        path = Path(folder) / "runs.npy"
        np.save(path, whole)
        selections = [np.s_[:, :], np.s_[3:, 100:500], np.s_[::2, :], np.s_[5:6, :299]]
        cases = [(reading(path, selection=each, axis=1), gives(whole[each])) for each in selections]
        play_cases(ranks, cases)
