"""All that is served over HTTP. This is the only package that imports Starlette."""
