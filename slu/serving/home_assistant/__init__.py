"""`--home-assistant URL`: following the names and sentence triggers of a home."""
