"""Writes a result as a workbook, an HTML report, CSV, Parquet or JSON, and writes input templates."""
