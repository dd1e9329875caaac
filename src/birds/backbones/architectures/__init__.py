"""Each family of networks, as a function from a `Kit` and standardised pixels to features.

They reach Keras only through the kit, so the registry can name them without importing it.
"""
