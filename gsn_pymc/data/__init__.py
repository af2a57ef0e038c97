"""Users' data: checked, with their rounding, censoring and truncation."""
