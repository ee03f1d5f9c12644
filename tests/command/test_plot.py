"""`plot`, with the pixels of its files decoded here."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from launch import refusal, report, run, write

MISSING, LOWEST, HIGHEST = (255, 128, 192), (36, 16, 88), (252, 232, 48)


def pixels(path):
    """Of an 8-bit RGB file, by the five filters of the PNG specification."""
    data, at, packed = Path(path).read_bytes(), 8, b""
    width, height, depth, kind = struct.unpack(">IIBB", data[16:26])
    assert (data[:8], depth, kind) == (b"\x89PNG\r\n\x1a\n", 8, 2)
    while at < len(data):
        (length,) = struct.unpack(">I", data[at : at + 4])
        packed += data[at + 8 : at + 8 + length] * (data[at + 4 : at + 8] == b"IDAT")
        at += length + 12
    lines = np.frombuffer(zlib.decompress(packed), "u1").reshape(height, -1).tolist()
    rows = [[0] * (3 * width + 3)]
    for method, *line in lines:
        above, row = rows[-1], [0, 0, 0]
        for k, byte in enumerate(line):
            a, b, c = row[k], above[k + 3], above[k]
            nearest = min((a, b, c), key=lambda near, guess=a + b - c: abs(guess - near))
            row.append((byte + (0, a, b, (a + b) // 2, nearest)[method]) % 256)
        rows.append(row)
    return np.array(rows)[1:, 3:].reshape(height, width, 3)


def corner_of(image, colour):
    """The first row and the first column that have it."""
    rows, columns = np.nonzero((image == colour).all(-1))
    return rows.min(), columns.min()


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_image_has_its_values_where_they_are_in_the_array(ranks):
    x = np.full((1001, 1403), 5, "f4")
    x[:500, :700], x[500:, 700:], x[100:300, 1000:1200] = -2, 9, np.nan
    x[0, 0] = np.inf
    write("in.h5", x=x)
    words = ["plot", "in.h5:/x", "-o", "x.png", "--width", 240, "--block", 5000]
    found = report(*words, ranks=ranks)
    assert (found["min"], found["max"], found["missing"]) == (-2, 9, 40_001)
    image = pixels("x.png")
    top, left = corner_of(image, LOWEST)

    def shown(row, column):
        return tuple(image[top + row // found["cell"][0], left + column // found["cell"][1]])

    assert (shown(480, 680), shown(520, 720), shown(1000, 1402)) == (LOWEST, HIGHEST, HIGHEST)
    assert shown(200, 1100) == MISSING
    assert shown(900, 100) == shown(400, 1100) not in (LOWEST, HIGHEST, MISSING)


def test_a_line_keeps_a_spike_and_marks_a_gap():
    x = np.zeros(640_000)
    x[105_000], x[305_000] = 7, np.nan
    write("in.h5", x=x[None, :, None])
    title, *rows, axis, indices, legend = run("plot", "in.h5:/x", ranks=2).stdout.splitlines()
    assert title == "in.h5:/x  float64 (1, 640000, 1): from 0 to 7, 1 missing"
    assert rows[0] == "7 │" + " " * 10 + "█"
    assert rows[-1] == "0 │" + "▄" * 10 + "█" + "▄" * 53
    assert axis == "  └" + "─" * 30 + "?" + "─" * 33
    assert (indices.split(), legend) == (["0", "639999"], "? missing")


def test_shades_in_a_pipe_have_a_bar_with_the_range():
    write("in.h5", x=np.repeat([[0, 10]], 2, 0) * 1j)
    title, *rows, _, bar = run("plot", "in.h5:/x", "--width", 8).stdout.splitlines()
    assert title.endswith("magnitudes: from 0 to 10")
    assert [row[2:] for row in rows] == ["...@@@"] * 3
    assert bar.startswith("0 ...") and bar.endswith("@@@ 10")


@pytest.mark.parametrize("x", [np.float64(4), np.full((3, 4), np.nan), np.array([-1e308, 1e308])])
def test_odd_arrays_are_drawn(x):
    write("in.h5", x=x)
    found = report("plot", "in.h5:/x", "-o", "x.png", "--width", 64)
    assert found["max"] == (None if np.isnan(x).all() else x.max())
    assert len(np.unique(pixels("x.png").reshape(-1, 3), axis=0)) == 3


def test_cells_whose_sum_overflows_are_not_missing():
    x = np.repeat([[-1.7e308, 1.7e308]] * 256, 128, 1)
    write("in.h5", x=x)
    assert report("plot", "in.h5:/x", "-o", "x.png", "--width", 64)["missing"] == 0
    image = pixels("x.png")
    top, left = corner_of(image, LOWEST)
    assert [tuple(image[top + 5, left + column]) for column in (5, 120)] == [LOWEST, HIGHEST]


def test_what_cannot_be_drawn_is_refused():
    write("in.h5", cube=np.ones((2, 3, 4)), empty=np.ones((0, 3)), x=np.ones(3))
    Path("old.png").write_text("mine")
    assert "one axis or two" in refusal("plot", "in.h5:/cube")
    assert "has no values" in refusal("plot", "in.h5:/empty")
    assert "end the name in .png" in refusal("plot", "in.h5:/x", "-o", "in.h5", "--force")
    assert "--force" in refusal("plot", "in.h5:/x", "-o", "old.png", ranks=2)
    assert "cannot write" in refusal("plot", "in.h5:/x", "-o", "none/x.png")
    run("plot", "in.h5:/x", "-o", "old.png", "--force", "--width", 32)
    assert pixels("old.png").size > 0
