"""From OpenStreetMap or CityFlow to a SUMO scenario."""
