"""A module for each source. A source only offers candidates; it downloads no photo."""
