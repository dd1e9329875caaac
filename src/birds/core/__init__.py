"""The catalog, the image loader and other parts that every stage uses."""
