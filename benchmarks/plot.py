"""Recall against budget, a panel for each set."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.data import BUDGETS

STYLES = {
    "harness": {"color": "#0072b2", "marker": "o", "linewidth": 2.6, "zorder": 4},
    "keywords": {"color": "#0072b2", "marker": "o", "linestyle": "--", "markerfacecolor": "w", "zorder": 3},
    "sessions": {"color": "#56b4e9", "marker": "o", "linestyle": ":", "zorder": 3},
    "bm25": {"color": "#555555", "marker": "s"},
    "embeddings": {"color": "#cc79a7", "marker": "v"},
    "fusion": {"color": "#009e73", "marker": "D"},
    "chroma": {"color": "#e69f00", "marker": "^", "linestyle": ":"},
    "mem0": {"color": "#d55e00", "marker": "x"},
}


def draw(figures: dict, labels: dict[str, str], file: Path) -> None:
    columns = min(2, len(figures))
    rows = -(-len(figures) // columns)
    figure = Figure(figsize=(9, 3.2 * rows + 0.6), layout="constrained")
    for number, (name, systems) in enumerate(figures.items(), 1):
        panel = figure.add_subplot(rows, columns, number, title=name, ylim=(0, 1.02))
        for system, points in systems.items():
            style = {"linewidth": 1.2, "markersize": 4} | STYLES[system]
            panel.plot(list(points), [p["recall"] for p in points.values()], label=labels[system], **style)
        panel.axvline(BUDGETS[name], color="#bbbbbb", linewidth=1, zorder=0)
        panel.set_xscale("log")
        panel.set_xticks(list(points), [f"{budget:,}" for budget in points])
        panel.set(xlabel="budget, in tokens a request", ylabel="evidence recall")
        panel.minorticks_off()
        panel.grid(axis="y", color="#eeeeee")
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "recall"}):  # the same bytes each run
        figure.savefig(file, metadata={"Date": None})
