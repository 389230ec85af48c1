"""A number with its noun, for messages and reports."""


def counted(number: int, one: str, several: str = "") -> str:
    """Such as "1 image" or "2,500 images". Give `several` where adding an s is not enough."""
    return f"{number:,} {one if number == 1 else several or f'{one}s'}"


def people(number: int) -> str:
    return counted(number, "person", "people")
