"""Groups to splits, and counting leaks. Pure functions, no files."""
