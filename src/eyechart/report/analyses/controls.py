"""What a score is worth: the controls, and the means per group of corruptions."""

from collections.abc import Iterator

from eyechart.report.cells import CLEAN, Cell, Panel, TableRow
from eyechart.report.frames import with_n
from eyechart.report.measures import Values, shared
from eyechart.report.pools import grouped, mean_pdr, mean_score


def control_rows(panel: Panel) -> Iterator[TableRow]:
    """Each control beside the model's clean score, on the samples that both have."""
    clean = panel.cells.get((CLEAN, panel.reference))
    if clean is None:
        return
    if panel.data.constant_answer is not None:
        always = f'always "{panel.data.constant_answer}"'
        yield _control(clean, always, panel.data.constant_scores)
    for cell in panel:
        if cell.condition.kind == "control" and cell.baseline:
            yield _control(cell.baseline, cell.condition.spec, cell.scores)
        elif cell.condition.spec == CLEAN and cell.is_control:
            yield _control(clean, cell.strategy, cell.scores)


def _control(clean: Cell, name: str, scores: Values) -> TableRow:
    panel = clean.panel
    lead = panel.estimator.difference(clean.scores, scores)
    own, control = map(panel.estimator.mean, shared(clean.scores, scores))
    return panel.key | {
        "metric": panel.data.metric,
        "control": name,
        "strategy": clean.strategy,
        "n": lead.n,
        "control_score": control,
        "clean": own,
        "clean_lead": lead,
    }


def group_rows(panel: Panel) -> Iterator[TableRow]:
    corrupted = [c for c in panel if c.condition.kind == "corruption"]
    placed = grouped(corrupted, lambda c: (c.strategy, c.condition.canvas, c.condition.on))
    for (strategy, canvas, on), cells in placed.items():
        groups = grouped(cells, lambda cell: cell.condition.group or "other")
        for group, members in (groups | ({"all": cells} if len(groups) > 1 else {})).items():
            score = mean_score(members)
            where = [f"canvas={canvas}" * (canvas != "image"), f"on={on}" * (on != "input")]
            yield panel.key | {
                "metric": panel.data.metric,
                "group": group,
                "strategy": strategy,
                "conditions": len(members),
                "n": score.n,
                "errors": sum(cell.errors for cell in members),
                "score": score,
                **with_n("pdr", mean_pdr(members)),
                "note": ",".join(filter(None, where)) or None,
            }
