"""The whole job on a gallery of drawn birds, served on loopback."""
