"""Seeded strings of the words that the rules care about, in any order."""

from random import Random

MANY = (
    "a A the the man woman women men boy girl kid person people and and or of to its his her he "
    "she him they their mother baby elephant dog young tennis player skier female male couple "
    "groom bride made hand riding red mans man's man, (woman) - . cross country **male** _her_ * "
    "1girl polar bear camera one and/or is has sits she's Mrs. Girl Scout sign reading \"men "
    'only" both two other than feminine herself behind gives paw room , who possibly man. shows'
)
FEW = "a the women young male and skier dog her its mother couple groom red , man's baby is ."


def salad(words, count, longest=7):
    chance, words = Random(0), words.split()
    return [" ".join(chance.choices(words, k=chance.randint(0, longest))) for _ in range(count)]
