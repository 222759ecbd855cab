"""The messages between the pool and the worker process.

Arrays are sent as bytes, which pickle many times faster.
"""

from typing import Any, NamedTuple

FILE_CHANGED_MESSAGE = "The file has changed since it was scanned"
MAX_THUMBNAIL_SIZE_PIXELS = 640
"""A larger `RenderTask` runs on separate threads, so that no thumbnail waits for it."""


class ScoreTask(NamedTuple):
    """Requests the scores and signature of the file at `path`."""

    key: int
    """The caller's identifier for the task, which its result repeats."""
    path: bytes
    model: str
    """The path of a model that a `LoadModelTask` has named."""
    read_file_info: bool = False
    """Whether to return a `FileInfo` and, if pixels are decoded, the shots' appearances."""
    predict: bool = True
    """Without this, the model does not run, and only `decode` makes the worker read pixels."""
    decode: bool = False
    use_preview: bool = False
    """Whether the model sees the embedded preview. A file without one is scored if `decode`."""


class FileInfo(NamedTuple):
    """A file's size in bytes, modification time, fingerprint, upright dimensions and metadata."""

    size: int
    modified: int
    """Nanoseconds since 1970."""
    fingerprint: int
    """0 unless the main picture was decoded. So are `width` and `height`, unless a preview was."""
    width: int
    height: int
    metadata: dict[str, Any]
    """The result of `read_metadata_columns`."""
    is_incomplete: bool = False
    """Whether the file lacks its last bytes. Valid only with a `fingerprint`."""


class ScoreResult(NamedTuple):
    """The result of a `ScoreTask`."""

    key: int
    error_message: str = ""
    scores: bytes = b""
    signature: bytes = b""
    file_info: FileInfo | None = None
    is_transient: bool = False
    """Whether the error came from the system rather than the file, so a retry may succeed."""
    shots: tuple[tuple[float, float], ...] = ()
    """Each video shot's (start, keyframe) time. The byte strings hold all shots in turn."""
    appearance: bytes = b""


class KnownShot(NamedTuple):
    """What is stored about the pixels of a still image or of one video shot."""

    seconds: float
    appearance: bytes
    """Empty if there is none, as is `signature`."""
    signature: bytes


class KnownPicture(NamedTuple):
    """The stored evidence about a picture whose file has changed."""

    camera: bytes
    captured: float
    """The time to the second that the file embedded, or NaN."""
    is_capture_unique: bool
    """Whether no other picture has this `camera` and `captured`, as under a clock never set."""
    width: int
    height: int
    shots: tuple[KnownShot, ...]
    model: str
    """The path of the loaded model that made the signatures, if there are any."""
    min_cosine: float
    """The similarity of that model's signatures above which two pictures are the same."""


class IdentifyTask(NamedTuple):
    """Requests which of `candidates`, if any, the file at `path` is a version of."""

    key: int
    path: bytes
    candidates: tuple[KnownPicture, ...]


class IdentifyResult(NamedTuple):
    """The result of an `IdentifyTask`."""

    key: int
    error_message: str = ""
    candidate_index: int | None = None
    file_info: FileInfo | None = None
    """Read if a candidate matched or there were none, as is a still image's `appearance`."""
    appearance: bytes = b""
    is_transient: bool = False


class Heartbeat(NamedTuple):
    """Reports that the task `key`, such as a long video, is still making progress."""

    key: int


class RenderTask(NamedTuple):
    """Requests the pixels of `path` for display; `seconds` selects a video's frame."""

    key: int
    path: bytes
    max_size_pixels: int
    seconds: float = 0
    stamp: tuple[int, int] | None = None
    """The expected size and modification time. Another file fails with `FILE_CHANGED_MESSAGE`."""
    use_preview: bool = False


class RenderResult(NamedTuple):
    """The result of a `RenderTask`."""

    key: int
    error_message: str = ""
    width: int = 0
    height: int = 0
    rgb: bytes = b""


class ComparedFile(NamedTuple):
    """A file in a `CompareTask`; `seconds` selects a video's frame."""

    path: bytes
    seconds: float
    stamp: tuple[int, int]
    """The expected size and modification time. Another file fails with `FILE_CHANGED_MESSAGE`."""


class CompareTask(NamedTuple):
    """Requests a comparison of two possible copies or, without `second`, an appearance."""

    key: int
    first: ComparedFile
    second: ComparedFile | None = None
    measures_sharpness: bool = False
    """Whether to return only the sharpness of `first`."""


class CompareResult(NamedTuple):
    """The result of a `CompareTask`."""

    key: int
    error_message: str = ""
    correlation: float = 0
    is_copy: bool = False
    appearance: bytes = b""
    failed_index: int = 0
    """0 if `error_message` is about the first file, and 1 if it is about the second."""
    sharpness: float = 0


class ConvertTask(NamedTuple):
    """Requests a version of `path` that plain Pillow loads correctly, unless it is one."""

    key: int
    path: bytes
    seconds: float
    extension: str | None
    """The extension that selects the output format. None forces conversion to JPEG."""
    output_path: bytes
    """Where to write the converted file. If empty, only its fingerprint is computed."""


class ConvertResult(NamedTuple):
    """The result of a `ConvertTask`."""

    key: int
    error_message: str = ""
    fingerprint: int = 0
    """That of the converted file, or 0 if the original needs no conversion."""


class SignatureTask(NamedTuple):
    """Requests the signatures of a file's shots, as the value of a `TaskResult`."""

    key: int
    path: bytes
    model: str


class TextQueryTask(NamedTuple):
    """Requests the fields of `TextQueryWeights` for `text`, as the value of a `TaskResult`."""

    key: int
    text: str
    model: str
    is_class: bool = False


class XmpTask(NamedTuple):
    """Requests the metadata inside `path` as an XMP packet, the value of a `TaskResult`."""

    key: int
    path: bytes


class HeatMapTask(NamedTuple):
    """Requests the `HeatMap` of a concept in `path`, as the value of a `TaskResult`."""

    key: int
    path: bytes
    model: str
    concept_index: int
    seconds: float = 0
    stamp: tuple[int, int] | None = None
    """As in `RenderTask`."""


class TaskResult(NamedTuple):
    """The result of a `QueryTask`."""

    key: int
    error_message: str = ""
    value: Any = None


class LoadModelTask(NamedTuple):
    """Requests that the model file at the path `model` be loaded."""

    model: str


class ModelReady(NamedTuple):
    """Reports that `model` is loaded and compiled or, if it is empty, that the process started."""

    model: str = ""


class WorkerFailure(NamedTuple):
    """Reports an error after which the worker cannot continue."""

    message: str


type QueryTask = SignatureTask | TextQueryTask | XmpTask | HeatMapTask
"""The tasks that give a `TaskResult`."""
Task = (
    ScoreTask
    | IdentifyTask
    | RenderTask
    | CompareTask
    | ConvertTask
    | SignatureTask
    | TextQueryTask
    | XmpTask
    | HeatMapTask
    | LoadModelTask
)
