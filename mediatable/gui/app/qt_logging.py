"""Forwarding of Qt's diagnostic messages to the log."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler

LOG_LEVELS = {
    QtMsgType.QtDebugMsg: logging.DEBUG,
    QtMsgType.QtInfoMsg: logging.INFO,
    QtMsgType.QtWarningMsg: logging.WARNING,
    QtMsgType.QtCriticalMsg: logging.ERROR,
    QtMsgType.QtFatalMsg: logging.CRITICAL,
}

logger = logging.getLogger(__name__)


@contextmanager
def log_qt_messages() -> Iterator[None]:
    """Write Qt's messages to the log and to stderr.

    The handler is removed on exit, because Qt can emit messages after the interpreter finalizes.
    """
    qInstallMessageHandler(_handle_message)
    try:
        yield
    finally:
        qInstallMessageHandler(None)


def _handle_message(message_type: QtMsgType, _: QMessageLogContext, message: str) -> None:
    """Log and print `message`. After a fatal one, exit with code 1 before Qt calls `abort`."""
    logger.log(LOG_LEVELS[message_type], "%s", message)
    print(message, file=sys.stderr, flush=True)
    if message_type == QtMsgType.QtFatalMsg:
        os._exit(1)
