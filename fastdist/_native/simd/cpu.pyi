LEVELS: dict[str, bool]
SEPARATE_ADDERS: bool
