"""A radio channel for samples. Blocks lie at fixed positions, so the output does not depend on the chunks."""
