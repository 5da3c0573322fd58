"""From rows to Experience: each row is checked, put under the convention, summed and accounted for."""
