"""Who is calling, and whether they may."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from svmq.core.errors import ForbiddenError
from svmq.core.roles import Role
from svmq.store.store import Store


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise ForbiddenError(f'This needs a key with the {role} role, and "{self.name}" has {self.role}.')


async def get_store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def identify(request: Request) -> Caller:
    caller: Caller = request.app.state.local_user
    return caller


def _with_role(role: Role) -> Callable[[Caller], Awaitable[Caller]]:
    async def check(caller: Annotated[Caller, Depends(identify)]) -> Caller:
        caller.require(role)
        return caller

    return check


StoreDep = Annotated[Store, Depends(get_store)]
Reader = Annotated[Caller, Depends(_with_role(Role.READ))]
Scorer = Annotated[Caller, Depends(_with_role(Role.SCORE))]
Trainer = Annotated[Caller, Depends(_with_role(Role.TRAIN))]
Admin = Annotated[Caller, Depends(_with_role(Role.ADMIN))]
