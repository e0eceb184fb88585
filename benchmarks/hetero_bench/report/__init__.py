"""One self-contained HTML page: what a controller would do on these streets, and where."""
