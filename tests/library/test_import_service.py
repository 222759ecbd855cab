"""Waiting for scores beside a background import."""

from contextlib import closing

import pytest

from mediatable.concepts.registry import find_model
from mediatable.library.ingest.scanner import Scanner
from mediatable.library.ingest.scoring_queue import get_pending_mask
from mediatable.library.service import LibraryService, imports
from mediatable.library.storage.store import Store
from mediatable.scoring.pool import Pool


@pytest.mark.parametrize("is_paused", [False, True])
def test_pending_rows_are_scored_by_one_importer(tmp_path, photos, monkeypatch, is_paused):
    with closing(Store(path := tmp_path / "pending.mtlib")) as store:
        Scanner(store, Pool).add([photos])
    model, opened_backends, open_backend = find_model(), [], imports.open_backend
    monkeypatch.setattr(imports, "select_best_installed_model", lambda: model.name)
    monkeypatch.setattr(
        imports, "open_backend", lambda *args: opened_backends.append(args) or open_backend(*args)
    )
    with closing(LibraryService(path)) as service:
        service.imports.start()
        if is_paused:
            service.imports.pause()
        assert get_pending_mask(service.table, model).all()
        service.imports.score_pending(model)
        assert not get_pending_mask(service.table, model).any()
    assert len(opened_backends) == is_paused
