"""What a score without labels means, and which samples it leaves out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from eyechart.report.cells import CLEAN, DIRECT, Panel, TableRow
from eyechart.report.escaping import shortened

MEANING = (
    "Consistency is agreement with the model's own reply to the clean image, which may itself be "
    "wrong. The clean score is that of a second reply to the same image."
)
_REASONS = {
    "as_blank": "is the same for a blank image",
    "abstained": "declines to answer",
    "empty": "is empty",
    "unparsable": "holds no JSON",
    "cut_off": "is cut off before any answer",
    "blocked": "is blocked",
}


def _set_apart(panel: Panel) -> pd.DataFrame:
    records = panel.run.records
    records = records.loc[records["apart"].isin(list(_REASONS))]
    place = [panel.model, panel.data.name, CLEAN, DIRECT]
    return records.loc[
        (records[["model", "data", "perturbation", "strategy"]] == place).all(axis=1)
    ]


def apart_rows(panel: Panel) -> Iterator[TableRow]:
    clean, samples = panel.cells.get((CLEAN, DIRECT)), panel.data.samples["sample"]
    if clean is None or not panel.data.is_consistency:
        return
    records = _set_apart(panel)
    is_asked = samples.isin(records["sample"]).to_numpy(copy=True)
    is_asked[clean.places] = True
    for reason, own in records.groupby("apart"):
        is_own = np.where(is_asked, 100.0 * samples.isin(own["sample"]), np.nan)
        yield panel.key | {
            "clean_reply": _REASONS[str(reason)],
            "samples": len(own),
            "n": int(is_asked.sum()),
            "share": panel.estimator.mean(is_own),
            "commonest": shortened(own["answer"].mode().iloc[0], 60),
        }


def counted_apart(panel: Panel) -> tuple[str, str] | None:
    """A headline and its reasons, if any sample is."""
    if not (rows := list(apart_rows(panel))):
        return None
    reasons = [
        f"{row['clean_reply']} for {row['samples']:,}"
        + (f" (such as “{row['commonest']}”)" if row["commonest"] else "")
        for row in rows
    ]
    count, n = sum(row["samples"] for row in rows), rows[0]["n"]
    verdict = "They are in no score." if count < n else "So nothing shows that it is robust."
    return (
        f"{count:,} of {n:,} samples are counted apart",
        f"The clean reply {', and '.join(reasons)}. {verdict}",
    )
