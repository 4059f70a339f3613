"""The stored model: its card, its files and the migrations of older formats."""
