"""The database: its tables, its typed rows and the queries on them."""
