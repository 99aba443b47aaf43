"""Tables, queries, migrations and the file store."""
