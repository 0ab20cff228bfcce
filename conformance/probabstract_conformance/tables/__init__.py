"""The rows, one module for each area."""
