"""DeToxy: a recipe for detecting toxic speech in audio."""
