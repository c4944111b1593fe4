"""Encoders (pictures to a grid of real latents) and decoders (back), in `keras.ops` alone."""
