"""Talks to model vendors. Nothing above this layer sees a vendor's types."""
