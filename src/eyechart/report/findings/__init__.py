"""Findings in plain sentences. None claims more than the end of its interval supports."""

from eyechart.report.findings.cautions import caution_findings
from eyechart.report.findings.design import axis_findings
from eyechart.report.findings.overview import main_findings, overview_row
from eyechart.report.findings.steering import steering_findings
from eyechart.report.findings.strategies import strategy_findings

__all__ = [
    "axis_findings",
    "caution_findings",
    "main_findings",
    "overview_row",
    "steering_findings",
    "strategy_findings",
]
