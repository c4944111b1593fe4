"""Pictures: encoders, decoders, quantisers, conventional codecs, quality metrics and datasets."""
