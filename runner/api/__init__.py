"""What a user can ask for, each written once."""
