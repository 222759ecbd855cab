"""The real worker, patched to crash on `*crash.jpg`, hang on `*hang.jpg` and slow down video."""

import os
import time

from mediatable.media import video
from mediatable.scoring import tasks, worker

original_open_media = tasks.open_media


def open_media_with_faults(path, **options):
    if path.endswith(b"crash.jpg"):
        os.kill(os.getpid(), 9)
    if path.endswith(b"hang.jpg"):
        time.sleep(600)
    return original_open_media(path, **options)


video._sample_luma = lambda frame, sample=video._sample_luma: time.sleep(0.05) or sample(frame)
tasks.open_media = open_media_with_faults
worker.main()
