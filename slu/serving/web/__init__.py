"""`slu serve`: an HTTP and WebSocket interface to a model, and a page to review its log."""
