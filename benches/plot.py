"""Plots regret against experiments from the race harness's results: python benches/plot.py OUT.png FOLDER…"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from race import curve, load

LINES = {"ours": "labloop", "ax": "Ax", "optuna-gp": "Optuna GP", "optuna-tpe": "Optuna TPE", "random": "random"}
ROWS = 3

runs = load(*map(Path, sys.argv[2:]))
# One panel more than there are problems holds the legend.
columns = len(runs["ours"]) // ROWS + 1
figure, grid = plt.subplots(ROWS, columns, figsize=(3.2 * columns, 8), layout="constrained")
for axes, problem in zip(grid.flat, runs["ours"], strict=False):
    for optimizer, label in LINES.items():
        regret = curve(runs[optimizer][problem])
        axes.semilogy(range(1, len(regret) + 1), regret, label=label, linewidth=2.5 if optimizer == "ours" else 1)
    axes.set_title(problem, fontsize=10)
grid.flat[-1].axis("off")
grid.flat[-1].legend(*grid.flat[0].get_legend_handles_labels(), loc="center", frameon=False)
figure.supxlabel("experiments")
figure.supylabel("regret (geometric mean over seeds)")
figure.savefig(sys.argv[1], dpi=80)
