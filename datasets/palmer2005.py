"""Six human observers in the reaction-time dots task.

Data: Palmer, Huk & Shadlen 2005, J Vis 5:376, experiment 1, as hosted by DrugowitschLab/CoSMo2017
(BSD-3-Clause). The host removed bad trials, and drew the choices at 0% coherence at random.
"""

import numpy as np
import pandas as pd
import scipy.io
from _sources import Source, run

import lipsim as ls

SOURCE = Source("palmer2005", "DrugowitschLab/CoSMo2017", "5fbffc45adea2e7e30407a33931e39fb84219c83")
OBSERVERS = {
    "ah": "43d35d8a76c80c592e8d867e4657b703e3db558af06b0944c9dc8e796abe40fb",
    "eh": "c675951c89b0ff6efefcaf01ac3a86606d295a75687f6ebb7058fb289bf1bc86",
    "jd": "9c00d55cc2f5b1cdc17fd74e66a3d61262e141688fe684e1d42f9ac5a6caf78b",
    "jp": "78b18e7c6f5859295f18082a781698cfaaf752623a6bf302f3ed1583b118a4d5",
    "mk": "6bb668861bd3774c5facfdff8081efd7dda3d8727bd7aeb595f6876356d81656",
    "mm": "a384e66f3c41d8396a247e40a1f1d03beda9e5e26133b6d9f82570990aed5271",
}


def convert() -> ls.Recording:
    tables = []
    for observer, sha256 in OBSERVERS.items():
        mat = scipy.io.loadmat(SOURCE.fetch(f"phs_{observer}.mat", sha256), squeeze_me=True)
        coherence, choice = mat["cohs"] + 0.0, mat["choice"].astype(int)  # Adding 0 turns −0 into 0.
        correct = np.where(coherence == 0, np.nan, (coherence > 0) == (choice == 1))
        columns = {"coherence": coherence, "choice": choice, "correct": correct, "rt": mat["rt"]}
        tables.append(pd.DataFrame({"subject": observer.upper(), **columns}))
    credit = "Palmer, Huk & Shadlen 2005, J Vis 5:376"
    return ls.Recording(pd.concat(tables, ignore_index=True), attrs={"credit": credit})


if __name__ == "__main__":
    run(convert, __doc__)
