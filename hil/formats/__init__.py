"""One module for each container. A reader finds where the samples lie and what is known of them, and reads none."""
