"""Jobs on the whole store: retention, purging, copying and verifying."""
