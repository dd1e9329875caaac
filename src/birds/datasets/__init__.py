"""Species lists, folder layouts, crops, variants and the written dataset."""
