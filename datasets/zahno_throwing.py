"""Twenty people throw at a target beside a penalty circle, in virtual reality.

Data: Zahno et al., "Risk optimization during ongoing movement", experiment 1, from
ispw-unibe-ch/risk_optimization_in_action (MIT). `x` and `y` are centimetres from the target's centre, with
the penalty circle at x = −`distance`. Both radii are 30 cm. The target pays 100 points, the other circle
`penalty`, and `gain` is the score that was shown. `authors_best_x` is the best aim in the authors' model.
"""

import pandas as pd
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "zahno_risk_throwing",
    "ispw-unibe-ch/risk_optimization_in_action",
    "212c98ba1574090bd7e789dbbbc42301c45f7bf7",
    "data",
)
FILE = "data_exp1.xlsx", "2aff05f113a5a1663d552149d9078be6def950797beab91692290ea6d461eca6"
NAMES = {
    "Vpn": "subject",
    "Block": "block",
    "Distance_condition": "distance",
    "Penalty_condition": "penalty",
    "Ball_impact_shift_x": "x",
    "Ball_impact_y": "y",
    "last_score": "gain",
    "final_fixation_shift_x": "gaze_x",
    "final_fixation_y": "gaze_y",
    "optimal_shift_x": "authors_best_x",
}


def convert() -> ls.Recording:
    throws = pd.read_excel(SOURCE.fetch(*FILE), sheet_name="data_clean").sort_values(
        ["Vpn", "Block", "Trial"]
    )
    trials = throws[list(NAMES)].rename(columns=NAMES).reset_index(drop=True)
    return ls.Recording(trials, attrs={"credit": "Zahno et al., Risk optimization during ongoing movement"})


if __name__ == "__main__":
    run(convert, __doc__)
