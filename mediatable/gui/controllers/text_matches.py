"""Filtering by the latest text search, and reporting when it has no good match."""

import re

from PySide6.QtCore import QObject

from mediatable.gui.state.view_state import ViewState
from mediatable.library.entities.rankings import Ranking, find_ranking, get_ranking_column_name
from mediatable.library.query.lexer import quote_token
from mediatable.library.similarity.text_search import format_match_warning

MIN_FILTER_SCORE = 0.2
"""Lower than the score of a good match, which many pictures with a small subject miss."""


class TextMatchController(QObject):
    """Follows one text search, from `set_search` until the next or another library."""

    def __init__(self, view_state: ViewState) -> None:
        super().__init__(view_state)
        self._view_state, self._session = view_state, view_state.session
        self._is_filter_enabled = False
        self._reset()
        self._session.opened.connect(self._reset)
        self._session.changed.connect(self._report_when_scored)

    def _reset(self) -> None:
        self._search: Ranking | None = None
        self._filter_term, self._is_report_pending = "", False

    def set_search(self, search: Ranking) -> None:
        """Follow `search`, whose column has been saved."""
        self._search, self._is_report_pending = search, True
        self._update_filter()
        self._report_when_scored()

    def set_filter_enabled(self, is_enabled: bool) -> None:
        """Set whether the query leaves out the pictures that do not match the search."""
        self._is_filter_enabled = is_enabled
        self._update_filter()

    def _get_saved_search(self) -> Ranking | None:
        return self._search and find_ranking(self._session.table, self._search.id)

    def _update_filter(self) -> None:
        """Replace the term that this controller added to the query, keeping the user's terms."""
        query = self._view_state.query
        if self._filter_term:
            query = query.replace(self._filter_term, "").strip()
        self._filter_term = ""
        if self._is_filter_enabled and (search := self._get_saved_search()):
            column = quote_token(get_ranking_column_name(self._session.table, search))
            self._filter_term = f"{column} >= {MIN_FILTER_SCORE}"
            # `or` binds less tightly than the implicit `and`.
            is_enclosed = re.fullmatch(r"\([^()]*\)", query)
            if re.search(r"\bor\b", query, re.IGNORECASE) and not is_enclosed:
                query = f"({query})"
            query = f"{query} {self._filter_term}".strip()
        if query != self._view_state.query:
            self._view_state.set_query(query=query)

    def _report_when_scored(self) -> None:
        """Report a search with no good match, once its model has scored every picture."""
        if not self._is_report_pending or not (search := self._get_saved_search()):
            return
        scores = self._session.service.search.get_final_scores(self._session.table, search)
        if scores is not None:
            self._is_report_pending = False
            if warning := format_match_warning(search, scores):
                self._session.notified.emit(warning)
