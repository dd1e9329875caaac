"""Reading labels and splits from folders, file names, tables and archives."""
