"""Workbooks for users to fill in."""
