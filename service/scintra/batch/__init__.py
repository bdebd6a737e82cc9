"""Run the pipeline over a folder tree, as in White and Lawson's batch mode."""
