"""Drawing precision–recall curves."""

from collections.abc import Mapping
from pathlib import Path

from mediatable.errors import MediaTableError
from mediatable.utils.arrays import Doubles
from mediatable.utils.files import write_atomically

CREATOR_KEYS = {".svg": "Creator", ".png": "Software", ".pdf": "Creator"}
"""For each extension, the metadata key that names the program that created the file."""
CREATOR = "MediaTable curves"
MAX_LEGEND_ENTRIES = 30
MAX_PLOT_BYTES = 64 << 20


def check_plot_path(file: Path) -> None:
    """Raise MediaTableError unless `file` has a supported extension and is safe to write.

    An earlier plot may be overwritten, but never a user's picture.
    """
    if file.suffix.lower() not in CREATOR_KEYS:
        raise MediaTableError(
            f"The plot {file} must have a name that ends in {', '.join(CREATOR_KEYS)}."
        )
    size = file.stat().st_size if file.exists() else 0
    if size and (size > MAX_PLOT_BYTES or CREATOR.encode() not in file.read_bytes()):
        raise MediaTableError(f"{file} exists and is not a plot. Choose another name.")


def draw_curves(
    curves: Mapping[str, tuple[Doubles, Doubles]],
    average_precisions: Mapping[str, float],
    title: str,
    file: Path,
) -> None:
    """Plot the (recall, precision) `curves` to `file`, with `average_precisions` in the legend."""
    from matplotlib.figure import Figure

    check_plot_path(file)
    figure = Figure((8, 5.5), layout="constrained")
    axes = figure.subplots()
    lines = [
        axes.plot(
            *curve,
            drawstyle="steps-pre",
            linewidth=1.2,
            linestyle=("-", "--", ":")[index // 10 % 3],
        )[0]
        for index, curve in enumerate(curves.values())
    ]
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02), title=title)
    axes.grid(alpha=0.3)
    if len(curves) <= MAX_LEGEND_ENTRIES:
        labels = [f"{average_precisions[name]:.2f}  {name}" for name in curves]
        legend = figure.legend(lines, labels, loc="outside right upper", fontsize=8, frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    with write_atomically(file) as temporary_path:
        suffix = file.suffix.lower()
        figure.savefig(
            temporary_path, format=suffix[1:], dpi=150, metadata={CREATOR_KEYS[suffix]: CREATOR}
        )
