"""The layout of a result, and what follows from one."""
