def to_metres(feet):
    raise NotImplementedError
