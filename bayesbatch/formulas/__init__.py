"""What users type as formulas and calls: the one parser, and the expressions that it builds."""
