"""A transactional file store on a branch. It knows nothing of agents."""
