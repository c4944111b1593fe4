"""Samples: IQ files and streams, a burst modem, a channel emulator and channel sounding."""
