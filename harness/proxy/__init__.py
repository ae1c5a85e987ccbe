"""The proxy: a client sends its whole history, and the upstream gets what fits the budget."""
