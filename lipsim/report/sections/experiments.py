"""Report sections on shapes, evidence that varies in time, tuning, and the number of targets."""

from contextlib import suppress

import numpy as np

from lipsim import analysis, plot
from lipsim.analysis.core.needs import NotApplicable
from lipsim.analysis.firing.tuning_curves import EPOCHS
from lipsim.recording import Recording

from ..page import Section

_MOST_EPOCHS = 4


def shape_choices(rec: Recording, by: list[str], seed: int) -> Section:
    # Pulses weigh in like shapes where they are all the evidence that there is.
    events = "pulses" if "pulses" in rec.events and "coherence" not in rec.trials else "shapes"
    curve, weights = (
        analysis.shape_choices(rec, by=by, events=events),
        analysis.subjective_weights(rec, by=by, events=events),
    )
    caption = "The share of choice 1 against the shapes' total weight, with 95% intervals"
    first = curve.params.iloc[0]
    if len(curve.params) == 1 and first["identified"]:
        caption += f" and a logistic curve of slope {first['slope']:.3g} ± {first['slope_se']:.2g} per ban"
    fitted = bool(np.isfinite(weights.table["weight"]).any())
    figure, axes = plot.figure(1, 1 + fitted, squeeze=False)
    tables = {
        "shape_choices": curve.points,
        "shape_choices_fit": curve.params,
        "shape_weights": weights.table,
    }
    values = {"params": curve.params, "weights": weights.table}
    section = Section("shapes", "Choices from shapes", f"{caption}.", figure, tables, values)
    if events == "pulses":
        section.notes.append("Each pulse counts as a shape, and its `value` is taken to be in bans.")
    if curve.params["non_decision"].notna().any():
        section.caption += " Shapes within `non_decision` of the response came too late, and are left out."
    plot.shape_choices(curve, ax=axes[0, 0])
    if fitted:
        plot.subjective_weights(weights, ax=axes[0, 1])
        section.caption += (
            " Subjective weights ± standard error come from a regression on each shape's count."
        )
    if not curve.params["identified"].all():
        section.notes.append("Where the total weight predicts every choice, no curve can be fitted.")
    if np.isinf(weights.table["weight"]).any():
        section.notes.append("A shape that no choice contradicts has an infinite subjective weight.")
    return section


def log_lr_rates(rec: Recording, by: list[str], seed: int) -> Section:
    result = analysis.log_lr_rates(rec, by=by)
    epochs = sorted(result.slopes["epoch"].unique())[:_MOST_EPOCHS]
    figure, axes = plot.figure(1, len(epochs), size=(3.1, 3.1), squeeze=False, sharey=True)
    for ax, epoch in zip(axes.flat, epochs, strict=True):
        plot.log_lr_rates(result, ax=ax, epoch=epoch).set_title(
            f"Shape {epoch}", loc="left", fontsize="medium"
        )
    caption = (
        f"Mean rate ± standard error from {result.window[0]:g} to {result.window[1]:g} s after each shape, "
        f"against the log likelihood ratio of the shapes so far ({result.definition}). Trials whose outcome is "
        "certain are left out."
    )
    tables = {"log_lr_slopes": result.slopes, "log_lr_rates": result.points}
    values = {"slopes": result.slopes, "log_lr": result.definition, "window": result.window}
    return Section("log_lr_rates", "Rate against logLR", caption, figure, tables, values)


def kernels(rec: Recording, by: list[str], seed: int) -> Section:
    names = [name for name, table in rec.events.items() if "value" in table]
    results = [analysis.kernel(rec, by=by, events=name) for name in names] or [analysis.kernel(rec, by=by)]
    if all(result.table["weight"].isna().all() for result in results):
        raise NotApplicable("The trials are too few to weigh any moment's evidence")
    figure, axes = plot.figure(1, len(results), squeeze=False)
    caption = (
        "The weight ± standard error that the choice gives to each moment's evidence, from a logistic "
        "regression. Perfect integration is flat; a leak makes it rise, and a bound that ends the decision "
        "before the stimulus makes it fall."
    )
    section = Section("kernel", "Psychophysical kernel", caption, figure)
    for number, (ax, result) in enumerate(zip(axes.flat, results, strict=True)):
        plot.kernel(result, ax=ax).set_title(result.events, loc="left", fontsize="medium", parse_math=False)
        name = f"kernel_{number + 1}" if number else "kernel"  # A user's name may not suit a file.
        section.tables |= {name: result.table, f"{name}_fit": result.params}
        section.values[result.events] = {"weights": result.table, "params": result.params}
    return section


def tuning(rec: Recording, by: list[str], seed: int) -> Section:
    results = {"stimulus": analysis.tuning(rec, by=by)}
    for epoch in EPOCHS[1:]:
        with suppress(NotApplicable):
            results[epoch] = analysis.tuning(rec, by=by, epoch=epoch)
    best = results["stimulus"].params.sort_values(["p", "unit"])["unit"].iloc[0]
    many = results["stimulus"].params["unit"].nunique() > 1
    figure, axes = plot.figure(1 + many, len(results), size=(3.9, 3), squeeze=False)
    caption = f"The rate ± standard error of the most clearly tuned unit ({best}), with a von Mises curve."
    caption += " Below, each row is a unit's rate as a share of its peak." * many
    section = Section("tuning", "Tuning", caption, figure)
    for column, (epoch, result) in zip(axes.T, results.items(), strict=True):
        if best in result.params["unit"].to_numpy():
            plot.tuning(result, ax=column[0], unit=best)
        if many:
            plot.tuning(result, ax=column[1])
        start, stop = result.window
        title = f"{epoch.capitalize()}: {start:g} to {stop:.3g} s from {result.align}"
        column[0].set_title(title, loc="left", fontsize="medium")
        section.tables |= {f"tuning_{epoch}": result.points, f"tuning_{epoch}_fit": result.params}
        section.values[epoch] = result.params
    return section


def target_number(rec: Recording, by: list[str], seed: int) -> Section:
    if "n_targets" not in rec.trials or rec.trials["n_targets"].fillna(2).nunique() < 2:
        raise NotApplicable("This comparison needs trials that differ in `n_targets`")
    result = analysis.target_number(rec, by=by)
    shown = (
        ["accuracy"]
        + ["rt"] * bool(result.behaviour["rt"].notna().any())
        + ["rates"] * bool(len(result.rates))
    )
    figure, axes = plot.figure(1, len(shown), size=(3.7, 3.3), squeeze=False)
    for ax, show in zip(axes.flat, shown, strict=True):
        plot.target_number(result, ax=ax, show=show)
    caption, tables = "Accuracy with 95% intervals.", {"target_number": result.behaviour}
    caption += " Mean RT of correct trials ± standard error." * ("rt" in shown)
    if "rates" in shown:
        tables["target_number_rates"] = result.rates
        caption += (
            " The rate 0.1 to 0.2 s after stimulus onset, and 70 to 30 ms before a choice of the unit's own "
            "target, ± standard error."
        )
    values = {"behaviour": result.behaviour, "rates": result.rates}
    return Section("target_number", "Number of targets", caption, figure, tables, values)


SECTIONS = {
    "Choices from shapes": shape_choices,
    "Rate against logLR": log_lr_rates,
    "Psychophysical kernel": kernels,
    "Tuning": tuning,
    "Number of targets": target_number,
}
