"""Maximum likelihood and maximum a posteriori estimates."""
