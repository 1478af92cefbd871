"""Parts that several families build their nets from. The layouts need no torch."""
