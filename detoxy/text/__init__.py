"""Text: the one normaliser, and tables as people save them."""
