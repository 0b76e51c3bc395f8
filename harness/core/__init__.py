"""Plain types that every layer shares. Importing them loads no third-party library."""
