"""The page that answers a study's four questions from its runs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kentroid.analysis.study import Setting, Study
from kentroid.report import charts, pages
from kentroid.report.style import Figure, curves

_MEASURES = "silhouette", "cost", "n_solutions", "best_share", "iterations"


def study_page(study: Study, names: Sequence[str], title: str, command: str) -> str:
    norm_names = {norm: f"{norm:g}-norm".replace("inf", "∞") for norm in study.norms}
    votes = {
        scaling: Counter(study.best_k(scaling, norm) for norm in study.norms)
        for scaling in study.scalings
    }
    best_k, n_votes = sum(votes.values(), Counter[int]()).most_common(1)[0]
    levels = {"k": study.ks, "norm": study.norms, "scaling": study.scalings}
    iterations = {
        factor: {level: study.mean("iterations", **{factor: level}) for level in values}
        for factor, values in levels.items()
    }
    runs = [run for outcome in study.outcomes.values() for run in outcome.runs]
    return pages.page(
        "study.html",
        _figures(study, names, norm_names),
        title=title,
        command=command,
        study=study,
        names=names,
        norm_names=norm_names,
        best_k=best_k,
        n_votes=n_votes,
        iterations=iterations,
        strongest=max(iterations, key=lambda factor: np.ptp([*iterations[factor].values()])),
        regrouped={
            scaling: np.mean([study.regrouped(Setting(scaling, n, best_k)) for n in study.norms])
            for scaling in study.scalings[1:]
        },
        n_runs=len(runs),
        n_cycles=sum(run.stopped == "cycle" for run in runs),
    )


def _figures(study: Study, names: Sequence[str], norms: dict[float, str]) -> dict[str, Figure]:
    figures = {}
    widest = np.argsort(-study.variance_shares[study.scalings[0]])[: charts.MOST_COLUMNS]
    for panel, scaling in enumerate(study.scalings):
        settings = {
            name: [Setting(scaling, norm, k) for k in study.ks] for norm, name in norms.items()
        }
        for measure in _MEASURES:
            lines = {
                name: [getattr(study.outcomes[setting], measure) for setting in line]
                for name, line in settings.items()
            }
            if measure == "cost":  # the norms' costs are in different units
                lines = {
                    name: [cost / (line[0] or 1) for cost in line] for name, line in lines.items()
                }
            figures[f"{measure}{panel}"] = curves(study.ks, lines, "k")
        if panel:
            lines = {name: list(map(study.regrouped, line)) for name, line in settings.items()}
            figures[f"regrouped{panel}"] = curves(study.ks, lines, "k")
        shares = study.variance_shares[scaling][widest]
        figures[f"variance{panel}"] = charts.share_bars([names[i] for i in widest], shares.tolist())

    for measure in (*_MEASURES, "regrouped"):  # panels side by side share a scale
        panels = [figure for name, figure in figures.items() if name.startswith(measure)]
        values = np.nan_to_num([trace["y"] for figure in panels for trace in figure["data"]])
        is_share = measure in ("cost", "best_share", "regrouped")
        for figure in panels:
            figure["layout"]["yaxis"].update(
                range=[min(values.min(), 0), values.max() * 1.08 or 1],
                tickformat=".0%" if is_share else "",
            )
    return figures
