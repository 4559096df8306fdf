"""Handle HTTP safely under load: limits, worker threads, in-memory uploads and the Gradio adapter."""
