"""Identify who sent a request: by address, by API key or by signed-in session."""
