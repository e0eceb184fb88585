"""``sweep``: a whole study from one file, resumable, with tables and plots."""
