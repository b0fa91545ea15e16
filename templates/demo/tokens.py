def is_valid(token: dict[str, int], now: int) -> bool:
    return "user" in token
