"""What is learnt from turns: summaries, notes and the worker that makes them."""
