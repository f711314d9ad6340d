"""Labels for texts that have none, and the choice of texts to label next."""
