"""Draws the grid of svd shapes that compare.py timed."""

from pathlib import Path


def draw(seconds: dict[int, dict[str, float]], read_seconds: float, title: str, path: Path) -> None:
    """`seconds` has each entrant's time at each width, and `read_seconds` the time to read one matrix."""
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot, ticker

    figure, axes = pyplot.subplots(figsize=(8, 4.2), layout="constrained")
    for name in next(iter(seconds.values())):
        axes.plot(list(seconds), [1e3 * times[name] for times in seconds.values()], "o-", label=name, markersize=4)
    axes.axhline(1e3 * read_seconds, color="grey", linestyle=":", label="reading the matrix once")
    axes.set(xscale="log", yscale="log", xlabel="Columns", ylabel="Time (ms)", title=title)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)
