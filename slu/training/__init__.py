"""Examples, batches and the one training loop."""
