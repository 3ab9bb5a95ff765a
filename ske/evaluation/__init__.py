"""Scores, confidence intervals, error analysis and the HTML report."""
