"""The values that every layer shares: settings, issues, tables, evidence and results."""
