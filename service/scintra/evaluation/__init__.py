"""Scores for denoisers and reduced scans. Arrays in, figures out."""
