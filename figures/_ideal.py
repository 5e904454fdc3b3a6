"""What the figures of ideal observers share."""

from pathlib import Path

from lipsim.plot import style

GALLERY = Path(__file__).parent / "gallery"


def draw(script, panels, columns):
    """Call each of `panels` with an Axes, title it with its docstring, and save the figure under the script's name."""
    fig, axes = style.figure(len(panels) // columns, columns, size=(3.9, 3.0))
    for ax, panel in zip(axes.flat, panels, strict=True):
        panel(ax)
        ax.set_title(panel.__doc__.rstrip("."), fontsize="medium", loc="left")
        style.legend(ax)
    GALLERY.mkdir(exist_ok=True)
    for suffix in ("png", "pdf"):
        fig.savefig(GALLERY / f"{Path(script).stem}.{suffix}", dpi=70)
