"""Smooth and precise movements, after Flash & Hogan (1985) and Harris & Wolpert (1998)."""

from _ideal import draw

from lipsim import normative as nm
from lipsim.plot import style
from lipsim.plot.style import PALETTE

REACHES = {"straight": nm.minimum_jerk((0, 0), (30, 10), 0.8)}
REACHES["through a point"] = nm.minimum_jerk((0, 0), (30, 10), 0.8, via=[(0.4, (12, 16))])
SACCADES = {control: nm.plan_movement(10, 0.05, control) for control in ("minimum-variance", "bang-bang")}


def paths(ax):
    """Minimum jerk: path."""
    style.axes(ax, "x (cm)", "y (cm)")
    for (name, path), colour in zip(REACHES.items(), PALETTE, strict=False):
        ax.plot(*path.position[::5].T, ".-", color=colour, label=name)


def reach(title, label, values):
    def panel(ax):
        style.axes(ax, "Time (s)", label)
        for path, colour in zip(REACHES.values(), PALETTE, strict=False):
            ax.plot(path.time, values(path), color=colour)

    panel.__doc__ = f"Minimum jerk: {title}"
    return panel


def saccade(column, label):
    def panel(ax):
        style.axes(ax, "Time (ms)", label)
        for (name, plan), colour, dash in zip(SACCADES.items(), PALETTE, ("-", "--"), strict=False):
            ax.plot(1000 * plan.time, getattr(plan, column), dash, color=colour, label=name)

    panel.__doc__ = f"Saccade: {column}"
    return panel


if __name__ == "__main__":
    reaches = [
        reach("speed", "Speed (cm/s)", lambda path: path.speed),
        reach("x", "Acceleration (cm/s²)", lambda path: path.acceleration[:, 0]),
        reach("y", "Acceleration (cm/s²)", lambda path: path.acceleration[:, 1]),
    ]
    labels = {
        "command": "Command (°)",
        "position": "Position (°)",
        "velocity": "Velocity (°/s)",
        "variance": "Variance (deg²)",
    }
    draw(__file__, [paths, *reaches, *(saccade(*item) for item in labels.items())], 4)
