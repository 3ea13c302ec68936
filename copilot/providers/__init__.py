"""One module for each wire format, behind one protocol."""
