"""The comparison as a table and as a figure."""

from pathlib import Path
from typing import TypeAlias

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from tasks import Task

# In percent, as [design, task, seed, 2]: as trained, then in the test of transfer.
Accuracies: TypeAlias = NDArray[np.float64]


def distinct(names: list[str]) -> list[str]:
    """Numbers a name that an earlier design has, as an edited copy of its file would."""
    return [f"{name} ({names[:at].count(name) + 1})" if name in names[:at] else name for at, name in enumerate(names)]


def table(designs: list[str], tasks: list[Task], accuracies: Accuracies) -> str:
    """Markdown, with the mean over the seeds and then their range."""
    rows = [["Design", *(title for task in tasks for title in (task.name.capitalize(), task.transfer))]]
    rows.append(["---"] + ["--:"] * 2 * len(tasks))
    for design, by_task in zip(designs, accuracies, strict=True):
        cells = [f"{seeds.mean():.0f} ({seeds.min():.0f}-{seeds.max():.0f})" for each in by_task for seeds in each.T]
        rows.append([design.replace("|", r"\|"), *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


@matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False})
def draw(designs: list[str], tasks: list[Task], accuracies: Accuracies, path: Path) -> None:
    """A panel for each task, with a bar for the mean and a dot for each seed."""
    figure = Figure(figsize=(1.5 + 2.7 * len(tasks), 1.2 + 0.45 * len(designs)), layout="constrained")
    panels = figure.subplots(1, len(tasks), sharey=True, squeeze=False)[0]
    for panel, task, by_design in zip(panels, tasks, accuracies.swapaxes(0, 1), strict=True):
        for test, (label, colour) in enumerate([("as trained", "#9ecae1"), (task.transfer, "#fdae6b")]):
            rows, seeds = np.arange(len(designs)) + 0.4 * test - 0.2, by_design[..., test]
            panel.barh(rows, seeds.mean(1), 0.38, color=colour, label=label)
            panel.plot(seeds.ravel(), rows.repeat(seeds.shape[1]), "k.", markersize=4, clip_on=False)
        panel.set(xlim=(0, 100), xlabel="right answers, %", yticks=range(len(designs)), yticklabels=designs)
        panel.legend(title=task.name.capitalize(), loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, metadata={"Date": None, "Creator": None})
