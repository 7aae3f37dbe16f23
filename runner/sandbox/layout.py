"""Where in the cache containers leave their records. Without that folder, their code is never imported."""

FOLDER = "sandboxes"
