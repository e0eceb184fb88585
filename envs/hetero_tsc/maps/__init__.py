"""From OpenStreetMap to a SUMO scenario."""
