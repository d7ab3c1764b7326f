"""Running finished models on recordings."""
