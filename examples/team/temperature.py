def to_celsius(fahrenheit):
    raise NotImplementedError
