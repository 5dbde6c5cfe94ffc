"""One module for each inequality."""
