"""Lets the processes of a fleet share their pushes, and the limits of their providers."""
