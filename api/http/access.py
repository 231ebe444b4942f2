"""The dependencies of a route: the store, and a caller who holds the role that the route needs."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request

from svmq.core.specs.roles import Role
from svmq.store.access.keys import Caller
from svmq.store.store import Store


async def get_store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def _save_traffic(request: Request) -> None:
    await request.app.save_traffic()


def _with_role(role: Role) -> Callable[[Request], Awaitable[Caller]]:
    async def check(request: Request) -> Caller:
        caller: Caller = request.state.caller
        caller.require(role)
        return caller

    return check


# Routes that check whether an alias is in use, or start a canary, first flush the buffered traffic counts.
TRAFFIC_SAVED = [Depends(_save_traffic)]
StoreDep = Annotated[Store, Depends(get_store)]
Reader = Annotated[Caller, Depends(_with_role(Role.READ))]
OnlineCaller = Annotated[Caller, Depends(_with_role(Role.PREDICT))]
Scorer = Annotated[Caller, Depends(_with_role(Role.SCORE))]
Reviewer = Annotated[Caller, Depends(_with_role(Role.REVIEW))]
Trainer = Annotated[Caller, Depends(_with_role(Role.TRAIN))]
Admin = Annotated[Caller, Depends(_with_role(Role.ADMIN))]
