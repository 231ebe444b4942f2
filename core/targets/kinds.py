"""The kinds of target, by the name of their task."""

from typing import Annotated, TypeAlias

from pydantic import Field

from svmq.core.model.card import ModelCard
from svmq.core.targets.classes import Classes
from svmq.core.targets.number import Number

AnyTarget: TypeAlias = Annotated[Classes | Number, Field(discriminator="task")]


def target_of(card: ModelCard) -> AnyTarget:
    if link := card.policy.link:
        return Number(column=card.target, links={link.name: link})
    return Classes(column=card.target, labels=card.labels)
