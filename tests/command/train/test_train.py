"""`shardwise train`."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from launch import read, refusal, report, run, started, wait_for, write

# R. A. Fisher (1936), "The use of multiple measurements in taxonomic problems", with Edgar
# Anderson's measurements, in scikit-learn's copy.
from sklearn.datasets import load_iris

TRAIN = ("train", "--x", "data.h5:/x", "--y", "data.h5:/y")
EXACT = {"SHARDWISE_REPRODUCIBLE": "1"}


def regression(rows=101, outputs=(2,), dtype="f8"):
    """Columns and targets of very different sizes, with noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    y = 50 * x @ rng.normal(size=(3, *outputs)) + rng.normal(300, 10, size=(rows, *outputs))
    x = x * [1, 100, 0.01] + [5, -200, 0]
    write("data.h5", x=x.astype(dtype), y=y.astype(dtype))
    return x, y


def iris():
    x, y = load_iris(return_X_y=True)
    write("data.h5", x=x.astype("f4"), y=y)
    return x, y


def contents(path):
    found = {}

    def add(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = item[()].tobytes()

    with h5py.File(path) as file:
        file.visititems(add)
    assert "model/w0" in found
    return found


def predictions(done):
    run(*done["eval"][1:], "-o", "predicted.h5")
    return read("predicted.h5", "y")


@pytest.mark.parametrize(("optimizer", "ranks", "outputs"), [("sgd", 3, (2,)), ("adam", None, ())])
def test_linear_regression_reaches_least_squares(optimizer, ranks, outputs):
    x, y = regression(outputs=outputs)
    options = ("--optimizer", optimizer, "--batch", 1000, "--lr", 0.1, "--momentum", 0.6)
    done = report(*TRAIN, *options, "--epochs", 400, "--lr-decay", 0.99, ranks=ranks)
    with_ones = np.column_stack([x, np.ones(len(x))])
    best = np.linalg.lstsq(with_ones, y)[0]
    found = np.vstack([read("model.h5", "model/w0"), read("model.h5", "model/b0")])
    np.testing.assert_allclose(found.reshape(best.shape), best, rtol=1e-7)
    assert done["training"]["loss"] == pytest.approx(np.mean((with_ones @ best - y) ** 2))
    np.testing.assert_allclose(predictions(done), with_ones @ best, rtol=1e-7)


@pytest.mark.parametrize(("dtype", "ranks"), [("f8", None), ("f4", 3)])
def test_no_flags_give_least_squares_even_of_columns_that_repeat(dtype, ranks):
    x, y = regression(dtype=dtype)
    x = np.column_stack([x, 3 * x[:, 0], np.full(len(x), 7)])
    write("data.h5", x=x.astype(dtype), y=y.astype(dtype))
    done = report(*TRAIN, "--plot", "curve.svg", ranks=ranks)
    with_ones = np.column_stack([x[:, :3], np.ones(len(x))])
    best = with_ones @ np.linalg.lstsq(with_ones, y)[0]
    assert done["converged"]
    assert done["training"]["loss"] == pytest.approx(np.mean((best - y) ** 2), 1e-5)
    np.testing.assert_allclose(predictions(done), best, rtol=1e-4)
    assert "resumed model.h5 at step 1" in run(*TRAIN, "--resume", "--epochs", 200).stdout


def test_a_run_that_has_not_converged_says_so():
    regression()
    assert "not converged: --optimizer lstsq reaches" in run(*TRAIN, "--epochs", 2).stdout
    options = (*TRAIN, "--force", "--hidden", 3, "--batch", 101)
    assert "not converged: the loss is still falling" in run(*options, "--epochs", 5).stdout
    assert report(*options, "--epochs", 400, "--lr", 0.05, "--lr-decay", 0.98)["converged"]


def test_hundreds_of_integers_are_classes_only_on_request():
    x = np.arange(300.0)[:, None]
    write("data.h5", x=x, y=np.arange(300) // 2)
    assert "holds 150 different integers; give --loss mse" in refusal(*TRAIN, ranks=2)
    assert report(*TRAIN, "--loss", "mse")["training"]["loss"] < 0.1
    asked = report(*TRAIN, "--force", "--loss", "cross-entropy", "--epochs", 1)
    assert asked["settings"]["classes"] == "150"


def test_a_run_that_release_0_1_stopped_is_resumed():
    """Commit 2b0d512 wrote the checkpoint from these data, at step 21 of 400 epochs."""
    i = np.arange(64.0)
    x = np.column_stack([np.sin(i), np.cos(3 * i)])
    write("data.h5", x=x, y=x @ [2, -3] + 0.5)
    shutil.copy(Path(__file__).with_name("stopped_by_0_1.h5"), "model.h5")
    done = report(*TRAIN, "--resume", ranks=2)
    assert (done["resumed_at_step"], done["finished"]) == (21, True)
    found = [*read("model.h5", "model/w0").ravel(), *read("model.h5", "model/b0")]
    np.testing.assert_allclose(found, [2, -3, 0.5], atol=1e-3)


def test_a_classifier_learns_iris():
    _, y = iris()
    options = ("--hidden", "16,16", "--validation", 0.2, "--epochs", 60)
    done = report(*TRAIN, *options, ranks=2)
    training, validation = done["training"], done["validation"]
    assert (training["rows"], validation["rows"]) == (120, 30)
    right = np.sum(predictions(done) == y)
    assert right >= 0.95 * 150
    assert right == round(120 * training["accuracy"] + 30 * validation["accuracy"])
    for name in ("loss", "validation_loss", "validation_accuracy"):
        assert list(read("model.h5", f"history/{name}")) == done["history"][name]
        assert len(done["history"][name]) == 60


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_steps_follow_the_textbook(optimizer):
    x, y = regression()
    options = ("--optimizer", optimizer, "--batch", 101, "--standardize", "no", "--lr", 1e-5)
    options += ("--weight-decay", 3, "--lr-decay", 0.5, "--epochs", 3)
    run(*TRAIN, *options, "--max-steps", 0)
    p = np.vstack([read("model.h5", "model/w0"), read("model.h5", "model/b0")])
    run(*TRAIN, "--resume")

    x, first, second = np.column_stack([x, np.ones(len(x))]), 0, 0
    for t in (1, 2, 3):
        slope = 2 * x.T @ (x @ p - y) / y.size + 3 * p * [[1], [1], [1], [0]]
        if optimizer == "sgd":
            move = first = 0.9 * first + slope
        else:
            first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
            move = first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        p = p - 1e-5 * 0.5 ** (t - 1) * move
    np.testing.assert_allclose(read("model.h5", "model/w0"), p[:3], rtol=1e-12)
    np.testing.assert_allclose(read("model.h5", "model/b0"), p[3], rtol=1e-12)


def test_an_epoch_uses_every_row_once():
    """Row i alone moves weight i, and each use closes a known part of its gap."""
    write("data.h5", x=np.eye(23), y=np.full(23, 1e9))
    options = ("--optimizer", "sgd", "--momentum", 0, "--standardize", "no", "--lr", 1e-7)
    run(*TRAIN, *options, "--batch", 5, "--epochs", 1, ranks=4)
    # A step adds 2 * lr * 1e9 / rows of its batch, beside which the first weights are small.
    rows_in_batch = np.round(200 / read("model.h5", "model/w0")[:, 0])
    assert sorted(rows_in_batch) == [3] * 3 + [5] * 20
    assert list(rows_in_batch[-3:]) != [3] * 3


@pytest.mark.parametrize("make", [iris, lambda: regression(dtype="f4")], ids=["classes", "values"])
def test_the_same_bits_at_any_rank_count_and_after_a_stop(make):
    make()
    options = (*TRAIN, "--hidden", 5, "--validation", 0.1, "--epochs", 3, "--batch", 11)
    for ranks in (1, 2, 3, 4):
        run(*options, "-o", f"{ranks}.h5", ranks=ranks, **EXACT)
        assert contents(f"{ranks}.h5") == contents("1.h5"), ranks
    stopped = report(*options, "--resume", "--max-steps", 16, ranks=3, **EXACT)
    assert (stopped["finished"], stopped["steps"], stopped["epochs"]) == (False, 16, 1)
    resumed = report(*TRAIN, "--resume", ranks=2, **EXACT)
    assert (resumed["finished"], resumed["resumed_at_step"]) == (True, 16)
    assert contents("model.h5") == contents("1.h5")


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGUSR1, 2), (signal.SIGTERM, None), (signal.SIGINT, None)]
)
def test_a_signal_checkpoints_and_stops(number, ranks):
    regression()
    status = 0 if ranks else 75
    options = ("--epochs", 10**9, "--checkpoint-every", 0.05, "--stopped-status", status, "--json")
    with started(*TRAIN, *options, ranks=ranks, stdout=subprocess.PIPE, env=EXACT) as job:
        wait_for(job, Path("model.h5").exists)
        job.send_signal(number)
        text = job.communicate(timeout=60)[0].decode()
    stopped = json.loads(text[text.index("{") :])
    assert (job.returncode, stopped["finished"]) == (status, False)

    epochs = ("--epochs", stopped["epochs"] + 2)
    assert report(*TRAIN, *epochs, "--resume", **EXACT)["resumed_at_step"] == stopped["steps"]
    run(*TRAIN, *epochs, "-o", "straight.h5", **EXACT)
    assert contents("model.h5") == contents("straight.h5")


def test_ctrl_c_to_the_launcher_checkpoints():
    regression()
    options = ("--epochs", 10**5, "--checkpoint-every", 10**6)
    with started(*TRAIN, *options, ranks=2, stdout=subprocess.PIPE) as job:
        assert b"epoch" in job.stdout.readline()
        job.send_signal(signal.SIGINT)
        job.communicate(timeout=60)
    assert {path.name for path in Path().iterdir()} == {"data.h5", "model.h5"}
    assert "model/w0" in contents("model.h5")
    assert 10**4 <= len(read("model.h5", "history/loss")) < 10**5


def test_a_warning_while_mpi_starts_is_kept_for_later():
    regression()

    def is_held_or_caught():
        masks = re.findall(r"Sig(?:Blk|Cgt):\s(\w+)", Path(f"/proc/{job.pid}/status").read_text())
        return any(int(mask, 16) >> (signal.SIGUSR1 - 1) & 1 for mask in masks)

    with started(*TRAIN, "--epochs", 10**9, "--stopped-status", 75) as job:
        wait_for(job, is_held_or_caught)
        job.send_signal(signal.SIGUSR1)
        assert job.wait(60) == 75
    assert "model/w0" in contents("model.h5")


def test_a_loss_that_turns_nan_keeps_the_checkpoint():
    regression()
    options = (*TRAIN, "--optimizer", "sgd", "--json")
    assert "Nothing was written" in refusal(*options, "--lr", 1e9)
    assert "by step 1," in refusal(*options, "--lr", 1e200, "--batch", 101, "--epochs", 1)
    run(*options, "--epochs", 2)
    message = refusal(*options, "--resume", "--epochs", 99, "--lr", 1e9, ranks=2)
    assert "the loss turned NaN" in message
    assert "'model.h5' keeps the checkpoint of step 8" in message


def test_a_diverging_run_leaves_a_checkpoint_to_go_on_from():
    _, y = regression()
    options = (*TRAIN, "--optimizer", "sgd", "--json", "--checkpoint-every", 0)
    run(*options, "--epochs", 1)
    failed = run(*options, "--resume", "--epochs", 999, "--lr", 9, status=2)
    assert "the loss turned NaN" in failed.stderr
    done = report(*TRAIN, "--resume", "--epochs", 99, "--lr", 0.01)
    assert done["training"]["loss"] < 0.2 * y.var(0).mean()


def test_the_stored_model_has_the_reported_loss_far_from_the_origin():
    noise = np.random.default_rng(0).normal(size=(200, 3))
    y = noise.sum(1).astype("f4")
    write("data.h5", x=(1e4 + 0.01 * noise).astype("f4"), y=y)
    done = report(*TRAIN, "--epochs", 40)
    assert np.mean((predictions(done) - y) ** 2) == pytest.approx(done["training"]["loss"], 1e-3)


def test_predicted_labels_have_the_shape_of_the_given_ones():
    x, y = iris()
    write("data.h5", x=x, y=y[:, None])
    assert predictions(report(*TRAIN, "--epochs", 1)).shape == (150, 1)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (("--y", "data.h5:/y[1:]"), "has 150 rows, but --y 'data.h5:/y[1:]' has 149"),
        (("--classes", 2), "the label 2 in row 100"),
        (("--y", "bad.h5:/negative"), "the label -1 in row 0"),
        (("--y", "data.h5:/x[:, 0]", "--loss", "cross-entropy"), "whole numbers from 0 to 149"),
        (("--y", "data.h5:/x", "--loss", "cross-entropy"), "one label a row"),
        (("--x", "bad.h5:/hole"), "NaN or an infinity, first in row 77"),
        (("--x", "bad.h5:/huge"), "the variance of --x overflows"),
        (("--x", "bad.h5:/tiny"), "the variance of --x underflows"),
        (("--y", "bad.h5:/huge"), "the variance of --y overflows"),
        (("--x", "data.h5:/x[:0]"), "must have rows that hold values"),
        (("--hidden", "8,,8"), "--hidden takes widths above 0"),
        (("--lr", "nan"), "--lr takes a finite number above 0"),
        (("--validation", 0.001), "leaves none to validate on"),
        (("-o", "data.h5"), "named twice"),
        (("-o", "data.h5:model"), "takes a whole HDF5 file"),
        (("-o", "model.pt"), "end the name in .h5"),
        (("--plot", "curve.png"), "end the name in .svg"),
        (("--plot", "nowhere/curve.svg"), "cannot write 'nowhere/curve.svg'"),
    ],
)
def test_bad_input_is_refused(words, expected):
    x, y = iris()
    x[77, 2] = np.nan
    write("bad.h5", hole=x, negative=y - 1, huge=y * 1e200, tiny=y * 1e-200)
    Path("model.h5").write_text("an earlier result")
    options = {"--x": "data.h5:/x", "--y": "data.h5:/y"}
    options |= zip(words[::2], words[1::2], strict=True)
    ranks = 3 if "in row" in expected else None
    flat = [word for pair in options.items() for word in pair]
    assert expected in refusal("train", *flat, "--force", ranks=ranks)


def test_only_the_same_run_is_resumed():
    x, y = iris()
    text = run(*TRAIN, "--epochs", 2, "--hidden", 4).stdout
    assert "epoch 2  loss" in text
    assert "shardwise eval 'y = argmax(relu(x @ w0 + b0) @ w1 + b1, 1)' x=data.h5:/x" in text
    assert "give --force to replace it, or --resume" in refusal(*TRAIN)
    assert "was trained with 4" in refusal(*TRAIN, "--resume", "--hidden", 5)
    assert "has trained 2 epochs" in refusal(*TRAIN, "--resume", "--epochs", 1)
    write("other.h5", x=x)
    assert "did not write it" in refusal(*TRAIN, "--resume", "-o", "other.h5")
    write("data.h5", x=x * 2, y=y)
    assert "but the data is now" in refusal(*TRAIN, "--resume")
    with h5py.File("model.h5", "a") as file:
        file["model/w0"].attrs["units"] = "m"
    assert "would drop the attribute 'units' of '/model/w0'" in refusal(*TRAIN, "--resume")
    with h5py.File("model.h5", "a") as file:
        del file["model/w0"].attrs["units"]
        file["model/notes"] = 1
    assert "would drop 'model/notes'" in refusal(*TRAIN, "--resume")
    with h5py.File("model.h5", "a") as file:
        file.move("model/notes", "notes")
    assert "would drop 'notes'" in refusal(*TRAIN, "--resume")
    with h5py.File("model.h5", "a") as file:
        file.attrs["shardwise_train"] = 2
    assert "it has layout 2" in refusal(*TRAIN, "--resume")


def test_a_damaged_leaf_of_a_checkpoint_is_not_skipped():
    regression()
    run(*TRAIN, "--epochs", 1)
    with h5py.File("model.h5") as file:
        address = h5py.h5o.get_info(file["checkpoint/scaling/x_mean"].id).addr
    with open("model.h5", "r+b") as file:
        file.seek(address)
        file.write(b"\xff" * 16)
    assert "read_tree: cannot read '/checkpoint/scaling/x_mean'" in refusal(*TRAIN, "--resume")


def test_a_plot_replaces_only_its_own_curve_unless_forced():
    regression()
    Path("keep.svg").write_text("<svg/>")
    Path("curve.svg.partial").write_text("mine")
    assert "give --force" in refusal(*TRAIN, "--plot", "keep.svg")
    assert "not the curve of the run" in refusal(*TRAIN, "--plot", "keep.svg", "--resume")
    run(*TRAIN, "--epochs", 1, "--plot", "curve.svg")
    assert "not the curve of the run" in refusal(*TRAIN, "--plot", "keep.svg", "--resume", ranks=2)
    assert "not the curve" in refusal(*TRAIN, "--plot", "curve.svg", "--resume", "-o", "other.h5")
    first = Path("curve.svg").read_text()
    run(*TRAIN, "--epochs", 3, "--plot", "curve.svg", "--resume", ranks=2)
    assert Path("curve.svg").read_text() != first
    assert Path("curve.svg.partial").read_text() == "mine"

    os.mkfifo("pipe.svg")
    assert "cannot write 'pipe.svg'" in refusal(*TRAIN, "--plot", "pipe.svg", "--force")
    Path("link.svg").symlink_to("keep.svg")
    run(*TRAIN, "--epochs", 1, "--plot", "link.svg", "--force")
    assert Path("keep.svg").read_text() == first


def test_a_plot_is_resumed_however_the_data_is_spelled():
    regression()
    shutil.copy("data.h5", "other.h5")
    Path("link.h5").symlink_to("data.h5")
    resume = ("--plot", "curve.svg", "--resume", "--epochs", 1)
    run(*TRAIN, *resume)
    for name in ("./data.h5", Path("data.h5").resolve(), "link.h5"):
        run("train", "--x", f"{name}:x", "--y", f"{name}:/y", *resume)
    assert "not the curve" in refusal("train", "--x", "other.h5:/x", "--y", "other.h5:/y", *resume)


def test_the_curve_keeps_names_as_text():
    regression()
    name = os.fsdecode(b"<script>&'\"]]>\x01\xff\xc3\xa9.h5")
    Path("data.h5").rename(name)
    options = ("--epochs", 7, "--validation", 0.2, "--plot", "curve.svg", "--json")
    run("train", "--x", f"{name}:/x", "--y", f"{name}:/y", *options)
    svg = ElementTree.parse("curve.svg")
    assert not any("script" in element.tag for element in svg.iter())
    assert svg.find("{*}title").text.startswith("<script>&'\"]]>\\x01\\xffé.h5:/y")
    lines = svg.findall(".//{*}polyline")
    for line, series in zip(lines, ("loss", "validation_loss"), strict=True):
        heights = [-float(point.split(",")[1]) for point in line.get("points").split()]
        assert list(np.argsort(heights)) == list(np.argsort(read("model.h5", f"history/{series}")))
