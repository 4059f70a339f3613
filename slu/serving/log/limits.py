"""The size limit of a log."""

MEGABYTE = 10**6
DEFAULT_MAX_MEGABYTES = 500
