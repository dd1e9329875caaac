"""Work that spans stages."""
