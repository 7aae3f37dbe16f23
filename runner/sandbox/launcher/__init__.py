"""The supervisor for back ends without namespaces, run as a process of its own.

It starts once for each command, so it imports only the cheapest parts of the standard library.
"""
