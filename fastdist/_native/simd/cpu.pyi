LEVELS: dict[str, bool]
SEPARATE_ADDERS: bool

def swap_float_mode(mode: int) -> int: ...
