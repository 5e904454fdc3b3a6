"""What the figures of ideal observers share."""

from _lecture import save

from lipsim.plot import style


def draw(script, panels, columns):
    """Call each of `panels` with an Axes, title it with its docstring, and save the figure under the script's name."""
    fig, axes = style.figure(len(panels) // columns, columns, size=(3.9, 3.0))
    for ax, panel in zip(axes.flat, panels, strict=True):
        panel(ax)
        ax.set_title(panel.__doc__.rstrip("."), fontsize="medium", loc="left")
        style.legend(ax)
    save(fig, script)
