"""Samples from and to other programs as they happen: pipes, GNU Radio's ZeroMQ blocks and rtl_tcp."""
