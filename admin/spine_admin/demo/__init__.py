"""A node and a stand-in PACS on loopback, to show the whole path in one command."""
