"""The guard: private spans are exchanged for stand-ins as each training batch is made."""
