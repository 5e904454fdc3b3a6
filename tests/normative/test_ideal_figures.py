import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt

FIGURES = Path(__file__).parents[2] / "figures"
RUN = "import runpy, sys\nfor script in sys.argv[1:]: runpy.run_path(script, run_name='__main__')"


def test_each_script_draws_its_figure(tmp_path):
    # Scripts save beside themselves, so run copies, in one process to import the libraries once.
    for source in FIGURES.glob("*.py"):
        shutil.copy(source, tmp_path)
    scripts = sorted(tmp_path.glob("ideal_*.py"))
    subprocess.run([sys.executable, "-c", RUN, *scripts], cwd=tmp_path, check=True)
    assert len(scripts) == 7
    for script in scripts:
        assert plt.imread(tmp_path / "gallery" / f"{script.stem}.png")[..., :3].std() > 0.05
