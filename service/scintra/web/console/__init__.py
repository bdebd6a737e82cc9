"""The console: the web pages for viewers and administrators."""
