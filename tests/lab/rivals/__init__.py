"""The comparison with other ways to handle a shortage of memory."""
