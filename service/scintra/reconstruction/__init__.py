"""SPECT slices from parallel-hole projections. Arrays go in, and arrays come out."""
