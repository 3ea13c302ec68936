"""One protocol for each kind of data, and one module for each source."""
