"""What all kinds of study share in training and evaluation."""
