"""The protocol git-advanced.v1. Each operation is a function from trees to trees, so a preview is exact."""
