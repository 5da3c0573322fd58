"""From rows to results. Nothing here touches a file."""
