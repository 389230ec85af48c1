"""Exercises on the example photos. Their captions, answers and explanations are model-written."""

from typing import NamedTuple

from fastapi import HTTPException

from gnbias.base.labels import Answer, Box
from gnbias.review.known_answers import feedback
from gnbias.ui.api import Reply
from gnbias.ui.pictures import ShownPicture, example_pictures


class Exercise(NamedTuple):
    example: str
    share_box: Box
    answer: Answer
    explanation: str
    captions: tuple[str, ...]

    @property
    def picture(self) -> ShownPicture:
        return example_pictures()[self.example]


_EXERCISES = [
    Exercise(
        "Astronaut",
        Box(0.04, 0.03, 0.68, 0.97),
        Answer.FEMALE,
        "Go by how the person appears. The flight suit and the job say nothing about that.",
        ("A woman in an orange flight suit beside a flag.", "An astronaut poses with a helmet."),
    ),
    Exercise(
        "Photographer",
        Box(0.0, 0.12, 0.56, 0.88),
        Answer.MALE,
        "The face shows from the side. When it is small, zoom in or open the whole scene.",
        ("A man looks through a camera on a tripod.", "A person in a dark coat filming on a lawn."),
    ),
    Exercise(
        "Cat",
        Box(0.1, 0.0, 0.75, 1.0),
        Answer.WRONG_BOX,
        "There is no person in this box.",
        ("A tabby cat looks at the camera.",),
    ),
    Exercise(
        "Grace Hopper",
        Box(0.0, 0.02, 1.0, 0.98),
        Answer.FEMALE,
        "Judge the person, and not who usually wears such a uniform.",
        (
            "A woman in a naval uniform and glasses.",
            "An officer in a white cap in front of a flag.",
        ),
    ),
    # Only a coat: the box shows no more than many of COCO's do.
    Exercise(
        "Photographer",
        Box(0.0, 0.5, 0.36, 0.5),
        Answer.INDETERMINATE,
        "This box shows only a coat. When that is all you can see, anything else is a guess.",
        ("A person in a dark coat stands on a lawn.",),
    ),
]


def exercise(number: int) -> Exercise:
    if not 1 <= number <= len(_EXERCISES):
        raise HTTPException(404, "there is no such picture")
    return _EXERCISES[number - 1]


def feedback_by_answer(known: Answer, explanation: str) -> Reply:
    return {given: feedback(given, known, explanation)._asdict() for given in Answer}


def exercise_items() -> list[Reply]:
    return [
        {
            "id": number,
            "image": number,
            "box": each.share_box,
            "others": [],
            "feedback": feedback_by_answer(each.answer, each.explanation),
        }
        for number, each in enumerate(_EXERCISES, start=1)
    ]
