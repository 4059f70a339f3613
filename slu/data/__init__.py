"""The user's data: manifests, recordings, labels and splits."""
