"""The steps of the upgrade from format 1 that need more than the stored pages."""

from dataclasses import replace

import numpy as np

from mediatable.library.entities.buckets import parse_buckets
from mediatable.library.query.legacy import upgrade_legacy_query
from mediatable.library.storage.store import Store
from mediatable.library.storage.transaction import Transaction

FROM_FORMAT_1_KEY = "from-format-1"
"""The record that the migration to format 2 sets, and `finish_upgrade` deletes."""


def finish_upgrade(store: Store) -> None:
    """Give the rows tokens and rewrite the live buckets, if `store` was just migrated."""
    if FROM_FORMAT_1_KEY in store.table.records:
        with store.transaction(derived=True) as transaction:
            if transaction.get_record(FROM_FORMAT_1_KEY):
                transaction.assign_tokens(np.flatnonzero(transaction.table["token"] == 0))
                transaction.needs_backup = "decided" in transaction.table.records
                upgrade_live_buckets(transaction)
                transaction.set_record(FROM_FORMAT_1_KEY, None)


def upgrade_live_buckets(transaction: Transaction) -> None:
    """Quote the words of live buckets' queries that were literal text in format 1."""
    for bucket in parse_buckets({**transaction.table.records, **transaction.records}):
        if bucket.query:
            query = upgrade_legacy_query(transaction.table, bucket.query)
            transaction.set_record(bucket.key, replace(bucket, query=query).to_record())
