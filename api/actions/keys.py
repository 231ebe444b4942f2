"""Making and revoking API keys."""

from svmq.api.views.key_answers import KeyView
from svmq.api.views.keys import KeyRequest, NewKey
from svmq.store.access import keys
from svmq.store.access.keys import Caller
from svmq.store.store import Store


def create_key(store: Store, caller: Caller, asked: KeyRequest) -> NewKey:
    with store.database.write() as session:
        return NewKey(**dict(asked), key=keys.create_key(session, asked.name, asked.role, caller.name))


def revoke_key(store: Store, name: str) -> KeyView:
    with store.database.write() as session:
        return KeyView.model_validate(keys.revoke_key(session, name))
