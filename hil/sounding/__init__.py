"""From a capture of a known signal to a `phy.Recorded` channel."""
