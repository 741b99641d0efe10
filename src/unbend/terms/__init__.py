"""The formula language, transforms and design columns."""
