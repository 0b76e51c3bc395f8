"""Plain types that every layer shares. Nothing here imports a third-party library."""
