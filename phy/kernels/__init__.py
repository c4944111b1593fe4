"""Compiled inner loops. Private to `phy`: the classes around them check shapes and own the tables.

`build` compiles and caches, `lanes` and `memory` are the SIMD vocabulary, and every other module is one job.
Kernels are serial, release the GIL and write into arrays that the caller allocates.
"""
