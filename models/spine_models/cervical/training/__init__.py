"""Training the cervical networks."""
