"""A workspace's image as its sandbox: one container for each command, under podman or docker."""
