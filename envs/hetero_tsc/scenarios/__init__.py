"""Where scenarios come from: users' files, maps, and the built-in generators."""
