"""Figures, HTML pages and exports."""
