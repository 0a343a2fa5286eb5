"""Findings in plain sentences. None claims more than the end of its interval supports."""

from eyechart.report.findings.design import axis_findings as axis_findings
from eyechart.report.findings.overview import caution_findings as caution_findings
from eyechart.report.findings.overview import main_findings as main_findings
from eyechart.report.findings.overview import overview_row as overview_row
from eyechart.report.findings.steering import steering_findings as steering_findings
from eyechart.report.findings.strategies import strategy_findings as strategy_findings
