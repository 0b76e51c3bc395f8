"""Model files: how each format is found, validated and read. Nothing above this layer knows a format."""
