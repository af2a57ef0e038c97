"""The model as plain data, and its compiled log density."""
