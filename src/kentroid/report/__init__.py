"""Figures, and the self-contained HTML pages that show them."""

from kentroid.report.fit_report import Report
from kentroid.report.trace_report import TraceStep, trace_page

__all__ = ["Report", "TraceStep", "trace_page"]
