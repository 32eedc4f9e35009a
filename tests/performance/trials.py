"""What is compared: for each trial, Tributary's command and the same inputs for its peers."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import embed, logreg, pipeline, svd, train
from peers.frameworks import Peer
from peers.train_problem import Model, Problem, Training, mlperf

RANDOM = np.random.default_rng(1)
GRID_BYTES = 10**9
GRID_WIDTHS = 2, 3, 5, 8, 16, 24, 33, 64, 65, 100, 129, 256, 500, 1000, 2000, 2100, 4000
CPU_WIDTH_BYTES = 128 * 10**6
CPU_WIDTHS = *range(2, 71), 96, 127, 128, 129, 200, 255, 256, 257, 384  # every remainder of a SIMD kernel's tiles
TRAIN_STEPS = 4  # of the peers
MIXED = {"tf32": 1e-3, "bf16": 1e-2, "f16": 1e-3}  # with the tolerance of an answer that PyTorch rounds once more
TYPES = {"f32": np.float32, "f64": np.float64}


@dataclass
class Trial:
    name: str
    command: str
    peers: list[Peer] = field(default_factory=list)
    inputs: Callable[[], tuple[Any, ...]] = tuple
    batches: int = 0  # if times are per batch: how many the peers run
    ranks: int = 1
    grid_width: int = 0  # if it is a point of the grid of shapes
    per_batch: Callable[[dict[str, Any]], float] = lambda results: results["seconds_per_batch"]


def logreg_inputs(rows: int, cols: int, precision: str) -> tuple[Any, ...]:
    dtype = TYPES[precision]
    # Drawing gigabytes takes longer than all the timings; repeating a block changes none of them.
    x = np.resize((2 * RANDOM.random((min(rows, 10_007), cols)) - 1).astype(dtype), (rows, cols))
    return x, (RANDOM.random(rows) < 0.5).astype(dtype), (RANDOM.uniform(-3, 3, cols) / cols**0.5).astype(dtype)


def svd_inputs(rows: int, cols: int, condition: float = 0) -> tuple[Any, ...]:
    if not condition:
        return (np.resize(RANDOM.random((min(rows, 20_011), cols)), (rows, cols)),)
    right = np.linalg.qr(RANDOM.standard_normal((cols, cols)))[0] * np.geomspace(1, 1 / condition, cols)
    return (RANDOM.standard_normal((rows, cols)) @ (right.T / rows**0.5),)


def embed_inputs(vocab: int, batches: int) -> tuple[Any, ...]:
    arrays = (RANDOM.random(shape, np.float32) - 0.5 for shape in [(vocab, 300), (200, 300), 200])
    return RANDOM.integers(vocab, size=(batches, 256 * 20)), *arrays


pipeline_inputs = lru_cache(1)(pipeline.inputs)


def logreg_trial(name: str, rows: int, cols: int, precision: str = "f64", flags: str = "") -> Trial:
    command = f"logreg --rows {rows} --cols {cols} --precision {precision} {flags}"
    return Trial(name, command, logreg.PEERS, partial(logreg_inputs, rows, cols, precision))


def shape_trial(name: str, rows: int, cols: int, paths: str, grid_width: int = 0) -> Trial:
    command = f"svd --rows {rows} --cols {cols} --linalg {paths} --no-limits"
    return Trial(name, command, svd.GRAM_PEERS, partial(svd_inputs, rows, cols), grid_width=grid_width)


def shapes(paths: str) -> Iterator[Trial]:
    for rows, cols in (10**7, 16), (10**7, 64), (10**6, 256), (10**5, 1000), (20_000, 2000), (20_000, 4000):
        yield shape_trial(f"shape {rows} x {cols}", rows, cols, paths)
    for cols in GRID_WIDTHS:
        yield shape_trial(f"grid {cols}", GRID_BYTES // (8 * cols), cols, paths, cols)


@lru_cache(1)
def train_inputs(model: Model, training: Training, batch: int, distribution: str) -> tuple[Any, ...]:
    return (Problem.at_random(model, training, TRAIN_STEPS, batch, distribution),)


def flags_of(*settings: Model | Training) -> str:
    """Tributary's options for these fields, which have the options' names."""
    values = {key: value for setting in settings for key, value in asdict(setting).items() if value}
    texts = {key: "x".join(map(str, value)) if isinstance(value, tuple) else value for key, value in values.items()}
    return " ".join(f"--{key.replace('_', '-')} {text}" for key, text in texts.items())


def seconds_per_step(results: dict[str, Any]) -> float:
    return float(results["seconds_per_step"])


def training(name: str, tables: int, vocab: int, batch: int, layers: str, flags: str = "") -> Iterator[Trial]:
    """The lookup; that with its backward pass and update; and the whole step. One run of Tributary gives all three."""
    model = Model((vocab,) * tables, (20,) * tables, tuple(map(int, layers.split("x"))))
    parts: dict[str, tuple[Any, Callable[[dict[str, Any]], float]]] = {
        "lookup": (train.lookup, lambda results: results["phase_seconds"]["lookup"]),
        "sparse": (train.sparse, lambda results: results["sparse_seconds"]),
        "step": (train.Whole, seconds_per_step),
    }
    for distribution in "uniform", "zipf":
        sizes = f"--tables {tables} --vocab {vocab} --batch-size {batch} --layers {layers}"
        command = f"train {sizes} --distribution {distribution} {flags}"
        inputs = partial(train_inputs, model, Training(0.1), batch, distribution)
        for title, (part, figure) in parts.items():
            peers = train.peers(part)
            yield Trial(f"{name} {distribution} {title}", command, peers, inputs, TRAIN_STEPS, per_batch=figure)


def mlperf_training() -> Iterator[Trial]:
    """The whole step of MLPerf's model. The compiled peers have only SGD, so Adagrad meets Tributary's own SGD."""
    rows, batch, settings = 10**7, 6912, Training(0.004, "sgd", "bf16")
    preset = f"train --preset mlperf --max-rows {rows} --batch-size {batch} --precision bf16"
    for distribution in "uniform", "zipf":
        command = f"{preset} --distribution {distribution} --optimizer sgd --linalg vendor,portable --graph false,true"
        inputs = partial(train_inputs, mlperf(rows), settings, batch, distribution)
        peers = train.peers(train.Whole)
        yield Trial(f"train mlperf {distribution}", command, peers, inputs, TRAIN_STEPS, per_batch=seconds_per_step)
    command = f"{preset} --distribution uniform,zipf --optimizer sgd,adagrad --graph true"
    yield Trial("train mlperf adagrad", command, batches=TRAIN_STEPS, per_batch=seconds_per_step)


def on_gpu(folder: Path) -> Iterator[Trial]:
    yield logreg_trial("logreg 1e7 x 100", 10**7, 100, flags="--streams 1,4")
    yield logreg_trial("logreg 1e6 x 100", 10**6, 100)
    yield logreg_trial("logreg 1e5 x 100", 10**5, 100, flags="--graph false,true")
    for cols in 4100, 8192, 50_000, 200_000, 280_000:
        yield Trial(f"wide {cols}", f"logreg --rows {2 * 10**9 // (8 * cols)} --cols {cols} --precision f64,f32")
    for precision, size in ("f64", 8), ("f32", 4):
        for cols in 8, 33, 128, 513, 1024:
            yield logreg_trial(f"columns {cols} {precision}", 2 * 10**9 // (size * cols), cols, precision)
    matrix = "svd --rows 100000 --cols 1000"
    yield Trial("svd values", matrix, svd.PEERS, partial(svd_inputs, 100_000, 1000))
    exact = [peer for peer in svd.PEERS if peer.group == "exact"]
    yield Trial("svd condition 1e12", f"{matrix} --condition 1e12", exact, partial(svd_inputs, 100_000, 1000, 1e12))
    vectors = f"{matrix} --vectors {folder / 'factors'}"
    yield Trial("svd vectors", vectors, svd.VECTOR_PEERS, partial(svd_inputs, 100_000, 1000))
    yield Trial("svd 4 matrices", f"{matrix} --count 4 --streams 1,4")
    table, inputs = "embed --vocab 1e6", partial(embed_inputs, 10**6, 500)
    yield Trial(
        "embed replicated",
        f"{table} --batches 4000 --streams 1,4 --graph false,true",
        embed.DEVICE_TABLE_PEERS,
        inputs,
        500,
    )
    for precision in "tf32", "bf16", "f16":
        command = f"{table} --batches 4000 --streams 1,4 --precision {precision}"
        yield Trial(f"embed {precision}", command, embed.mixed_peers(precision), inputs, 500)
    yield Trial(
        "embed mapped",
        f"{table} --batches 2000 --streams 4 --graph false,true --placement mapped",
        embed.HOST_TABLE_PEERS,
        inputs,
        500,
    )
    stages = "pipeline --batch-size 3000 --components 50000"
    batches = partial(pipeline_inputs, 3, 3000, 200, 50_000)
    yield Trial("pipeline f32", f"{stages} --batches 3", pipeline.PEERS, batches)
    for precision in MIXED:
        command = f"{stages} --batches 3 --precision {precision}"
        yield Trial(f"pipeline {precision}", command, pipeline.mixed_peers(precision), batches)
    yield Trial("pipeline host link", f"{stages} --batches 12 --link host --repeat 3")
    reference = "--count 138e6 --in-place true -n 1 --warmup 2 --repeat 10"
    yield Trial("allreduce 552 MB, 4 ranks", f"allreduce {reference} --comm mpi,mpi-staged", ranks=4)
    yield from training("train", 26, 10**6, 8192, "512x256", "--linalg vendor,portable")
    yield from mlperf_training()
    yield from paths_on_gpu()
    yield from shapes("vendor,portable")


def paths_on_gpu() -> Iterator[Trial]:
    """The portable dense path against the vendor's, and then every version of each kernel."""
    matrix = "svd --rows 100000 --cols 1000"
    stages = "pipeline --batch-size 3000 --components 50000 --batches 3"
    layer = "embed --vocab 1e6 --batches 2000 --streams 4 --variant unfused"
    for name, command in {
        "svd": matrix,
        "svd condition 1e12": f"{matrix} --condition 1e12",
        "svd tsqr": f"{matrix} --condition 1e12 --method tsqr",
        **{f"pipeline {precision}": f"{stages} --precision {precision}" for precision in ("f32", *MIXED)},
        "embed": layer,
        "embed 301 x 199": f"{layer} --embedding-dim 301 --hidden-dim 199",
        "logreg": "logreg --rows 1e7 --cols 100 --block-rows 1e6 --variant unfused",
    }.items():
        yield Trial(f"portable {name}", f"{command} --linalg vendor,portable")
    for name, command in {"svd": matrix, "pipeline": f"{stages} --precision bf16"}.items():
        yield Trial(f"matrix units {name}", f"{command} --linalg portable --matrix-units true,false")
    yield Trial("versions logreg", "logreg --rows 1e7 --cols 100 --variant fused,plain")
    yield Trial("versions embed", "embed --vocab 1e6 --batches 500 --streams 4 --variant fused,plain")
    yield Trial("versions product", "pipeline --batch-size 1500 --components 10000 --batches 3 --linalg all")


def on_cpu() -> Iterator[Trial]:
    yield logreg_trial("logreg 1e6 x 100", 10**6, 100)
    yield Trial("svd values", "svd --rows 20000 --cols 500", svd.PEERS, partial(svd_inputs, 20_000, 500))
    inputs = partial(embed_inputs, 10**6, 20)
    yield Trial("embed replicated", "embed --vocab 1e6 --batches 20", embed.DEVICE_TABLE_PEERS, inputs, 20)
    yield Trial("pipeline", "pipeline", pipeline.PEERS, partial(pipeline.inputs, 6, 400, 200, 5000))
    yield from training("train", 8, 10**5, 1024, "256x128")
    yield from shapes("auto")
    for cols in CPU_WIDTHS:
        yield shape_trial(f"width {cols}", CPU_WIDTH_BYTES // (8 * cols), cols, "auto")


@dataclass
class Agreement:
    """A small problem that Tributary and its peers all solve."""

    trial: Trial
    answers: Callable[[dict[str, Any]], list[Any]]  # Tributary's, from its results
    tolerance: float  # as a share of each answer's largest element


def agreements(folder: Path) -> Iterator[Agreement]:
    def shared(workload: str, flags: str, peers: list[Peer], arrays: tuple[Any, ...]) -> Trial:
        for flag, array in zip(flags.split(), arrays, strict=True):
            np.save(folder / f"{flag}.npy", array)
        files = " ".join(f"--{flag} {folder / flag}.npy" for flag in flags.split())
        return Trial(workload.split()[0], f"{workload} {files}", peers, lambda: arrays)

    trial = shared("logreg", "input labels coefficients", logreg.PEERS, logreg_inputs(5000, 100, "f64"))
    yield Agreement(trial, lambda results: [results["loss"], results["gradient"]], 1e-12)
    trial = shared("svd", "input", svd.PEERS + svd.VECTOR_PEERS, svd_inputs(3000, 60))
    yield Agreement(trial, lambda results: [results["singular_values"]], 1e-12)
    trial = shared("svd", "input", svd.GRAM_PEERS, trial.inputs())
    yield Agreement(trial, lambda results: [np.square(results["singular_values"])[::-1]], 1e-12)
    out, peers = folder / "out.npy", embed.DEVICE_TABLE_PEERS + embed.HOST_TABLE_PEERS
    trial = shared(f"embed --output {out}", "ids table weights bias", peers, embed_inputs(1000, 3))
    yield Agreement(trial, lambda _: [np.load(out)[-256 * 20 :]], 1e-5)
    # PyTorch rounds its outputs and its bias to 16 bits, and its library may truncate to TF32.
    for precision, tolerance in ("tf32", 2e-3), ("bf16", 1e-2), ("f16", 1e-3):
        command = f"{trial.command} --precision {precision}"
        mixed = Trial(f"embed {precision}", command, embed.mixed_peers(precision), trial.inputs)
        yield Agreement(mixed, lambda _: [np.load(out)[-256 * 20 :]], tolerance)
    command = "pipeline --batches 3 --batch-size 50 --dim 20 --components 300"
    trial = Trial("pipeline", command, pipeline.PEERS, partial(pipeline.inputs, 3, 50, 20, 300))
    yield Agreement(trial, lambda results: [results["loss"], results["correct"]], 1e-5)
    for precision, tolerance in MIXED.items():
        peers = pipeline.mixed_peers(precision)
        mixed = Trial(f"pipeline {precision}", f"{command} --precision {precision}", peers, trial.inputs)
        yield Agreement(mixed, lambda results: [results["loss"]], tolerance)
    yield from training_agreements(folder / "train")


def training_agreements(dump: Path) -> Iterator[Agreement]:
    """The losses of successive steps, at rates so high that every kind of parameter moves them."""
    plain = Model((300,) * 3, (5,) * 3, (32, 8), 16)
    crossed = Model((500, 3, 40, 1000), (3, 1, 1, 10), (32, 8), 16, 13, (32, 16), 2, 8)
    preset = mlperf(1000)
    for name, model, settings, batch in (
        ("plain", plain, Training(0.5), 96),
        ("plain", plain, Training(0.02, "adagrad"), 96),
        ("crossed", crossed, Training(0.5), 96),
        ("crossed", crossed, Training(0.02, "adagrad"), 96),
        ("crossed", crossed, Training(0.5, "sgd", "bf16"), 4096),
        ("mlperf", preset, Training(0.1), 96),
        ("mlperf", preset, Training(0.1, "sgd", "bf16"), 96),
    ):
        sizes = "--preset mlperf --max-rows 1000" if model is preset else flags_of(model)
        command = f"train {sizes} {flags_of(settings)} --batch-size {batch} --distribution zipf --dump {dump}"
        # Compiling takes long, so the other peers are confirmed on one model.
        meets_all = model is crossed and settings.optimizer == "sgd"
        peers = [peer for peer in train.peers(train.Whole) if meets_all or peer.group == "eager"]
        inputs = partial(lambda *arguments: (Problem.from_dump(dump, *arguments),), model, settings)
        trial = Trial(f"train {name} {settings.optimizer} {settings.precision}", command, peers, inputs)
        # In bf16 the two round at different points, by 4e-3 of each activation; the batch's mean reduces that.
        yield Agreement(trial, lambda results: [results["losses"]], 1e-5 if settings.precision == "f32" else 1e-3)
