"""OFDM bursts that carry a file or a picture. docs/modem.md describes the format."""
