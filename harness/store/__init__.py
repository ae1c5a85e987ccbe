"""The graph, which is the only truth, and the search index that is derived from it."""
