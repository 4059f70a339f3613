"""From audio to an answer.

Every stored model carries a copy of this package and of `serving`, under a name of its own.
Imports in both are therefore relative, and never reach torch.
"""
