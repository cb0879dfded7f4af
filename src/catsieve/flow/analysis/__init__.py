"""The chemistry and the models that follow from results."""
