"""The copy detector: which files show one photograph, and which show one scene."""
