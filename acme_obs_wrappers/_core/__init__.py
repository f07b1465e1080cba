"""Private helpers. They import nothing else from this package."""
