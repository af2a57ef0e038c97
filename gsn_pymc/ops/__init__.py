"""The series as PyTensor Ops."""
