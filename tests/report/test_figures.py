import math
import warnings

import matplotlib
import matplotlib.style
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from levtprobe import Findings
from levtprobe.report.figures.charts import charts_of
from levtprobe.report.figures.drawing import STYLE, build, draw
from levtprobe.report.outline import outline


def charts(*results):
    return {chart.name: chart for own in charts_of(outline(results)).values() for chart in own}


def values(plot):
    return {name: [point[:2] for point in points] for name, points in plot.points.items()}


def test_a_curve_runs_over_its_rates_in_percent(result):
    accuracy = {("random-100", "accuracy"): 0.25, ("random-20", "accuracy"): 0.5, ("word-paired", "accuracy"): 1.0}
    [plot] = charts(result(accuracy, probe="pld-accuracy"))["pld-accuracy"].plots
    assert plot.points["base"] == [pytest.approx((20, 50, 45, 55)), pytest.approx((100, 25, 22.5, 27.5))]


def test_the_reliability_curve_skips_empty_bins(result):
    bins = {"0.0-to-0.1": (0.0625, 0.25), "0.1-to-0.2": (None, None), "0.9-to-1.0": (1.0, 0.75)}
    found = {
        (f"deletion/bin-{name}", metric): value
        for name, pair in bins.items()
        for metric, value in zip(("confidence", "observed"), pair, strict=True)
    }
    [plot] = charts(result(found, probe="calibration"))["calibration"].plots
    assert values(plot) == {"base": [(6.25, 25), (100, 75)]} and plot.plot.x_column


def test_a_series_is_drawn_whole_against_updates(result):
    updates = [300, 100, 200, 600, 500, 400]
    run = [result({("default", "bleu"): n / 10}, f"run/{n}", system={"series": "run", "updates": n}) for n in updates]
    [plot] = charts(*run, result({("default", "bleu"): 1.0}))["quality-updates"].plots
    assert values(plot) == {"run": [(n, n / 10) for n in sorted(updates)]} and plot.plot.x_label == "Updates"


def test_a_series_without_updates_keeps_its_order_in_any_probe(result):
    run = [result({("c", "mine"): n}, f"run/{n}", "mine", system={"series": "run"}) for n in (7, 5)]
    [plot] = charts(*run)["mine-updates"].plots
    assert values(plot) == {"run": [(1, 7), (2, 5)]} and "order" in plot.plot.x_label


def test_a_run_that_was_trained_again_is_another_curve(result):
    runs = [
        result(
            {("default", "bleu"): began + n},
            f"run/{n}",
            system={"series": "run", "updates": n, "model": f"{began}{n}"},
            order=(began, n),
        )
        for began in (10, 20)
        for n in (1, 2)
    ]
    [plot] = charts(*runs)["quality-updates"].plots
    assert values(plot) == {"run (run 1)": [(1, 11), (2, 12)], "run (run 2)": [(1, 21), (2, 22)]}


def test_labels_are_literal_and_the_bytes_do_not_change(result, awkward):
    rounds = {("round-1", "bleu"): 1.0, ("round-2", "bleu"): 2.0, ("round-1", "changed"): None}
    labels = [*awkward, r"$\nonsense$"]
    chart = charts(*(result(rounds, label, "convergence") for label in labels))["convergence"]
    assert math.isnan(chart.plots[1].points["=1+1"][0][1])
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # A missing glyph warns.
        first = draw(chart)
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        assert draw(chart) == first
    assert first["pdf"].startswith(b"%PDF") and b"/Type3" not in first["pdf"] and first["png"].startswith(b"\x89PNG")
    legend = [text.get_text() for text in build(chart).legends[0].get_texts()]
    assert len(legend) == len(labels) and legend[:6] == awkward[:6] and "[U+6A21]" in legend[6]


@pytest.mark.parametrize("count", [1, 6, 11])
def test_nothing_is_cut_off_or_under_the_legend(result, awkward, count):
    lengths = {
        (stage, metric): 123.0 for stage in ("round-1/token", "final") for metric in ("length", "length-no-stop")
    }
    chart = charts(*(result(lengths, label, "length") for label in awkward[:count]))["length"]
    with matplotlib.style.context(STYLE):
        figure = build(chart)
        renderer = FigureCanvasAgg(figure).get_renderer()
        legend, *plots = (part.get_tightbbox(renderer) for part in (*figure.legends, *figure.axes))
    for box in (legend, *plots):
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
    assert not any(legend.overlaps(box) for box in plots)


def test_panels_of_one_metric_share_their_y_axis(result):
    values = {(f"{kind}-10", "accuracy"): value for kind, value in (("subword", 0.9), ("word", 0.5), ("random", 0.2))}
    figure = Findings([result(values, probe="pld-accuracy")]).plot()
    [(low, high)] = {axes.get_ylim() for axes in figure.axes}
    assert len(figure.axes) == 3
    assert low < 20 < 90 < high
