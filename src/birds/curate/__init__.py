"""Finding copies, junk and doubtful labels."""
