"""Grammar-constrained decoding: beam search, N-best rescoring and rejection."""
