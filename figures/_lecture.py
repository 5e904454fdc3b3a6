"""What the lecture's figures share: simulations on disk, the monkeys' data, and the gallery."""

import functools
import sys
import tempfile
import uuid
from pathlib import Path

import lipsim as ls

FOLDER = Path(__file__).resolve().parent
CREDIT = "Roitman & Shadlen 2002"
_scratch = tempfile.TemporaryDirectory(prefix="lipsim-figures-")


def scratch_file():
    """A new name for an HDF5 file, which is deleted when Python exits."""
    return Path(_scratch.name) / f"{uuid.uuid4().hex}.h5"


def simulated(model, trials, seed, **options):
    """Simulate to HDF5 and read the file back, as you would a recording."""
    ls.simulate(model, trials, seed=seed, out=(path := scratch_file()), progress=False, **options)
    return ls.load(path)


def sampled(rates, dt, units, phi, seed):
    """The same for spikes drawn from given rates."""
    ls.sample_spikes(rates, dt, units, phi, seed, out=(path := scratch_file()))
    return ls.load(path)


@functools.cache
def monkeys():
    """Roitman & Shadlen's recording, or None if it is neither on this computer nor within reach."""
    sys.path.append(str(FOLDER.parent / "datasets"))
    from roitman2002 import convert

    try:
        return convert()
    except (OSError, ImportError) as error:
        print(f"The panels of real data ({CREDIT}) are left empty. {error}", file=sys.stderr)
        return None


def each_source(analyse, real, simulation):
    """{"real": …, "simulated": …}: the same analysis of both recordings, with None for a missing one."""
    return {"real": None if real is None else analyse(real), "simulated": analyse(simulation)}


def missing(*axes):
    """Say in each panel that the monkeys' data belong there."""
    for ax in axes:
        text = f"Missing: the data of\n{CREDIT}.\nSet LIPSIM_DATA, or go online."
        ax.text(0.5, 0.5, text, ha="center", va="center", color=ls.plot.style.GREY, transform=ax.transAxes)
        ax.set_axis_off()


def save(fig, script):
    """Write the figure to the gallery, under its script's name."""
    ls.plot.save(fig, stem := FOLDER / "gallery" / Path(script).stem)
    print(f"{stem}.png")
