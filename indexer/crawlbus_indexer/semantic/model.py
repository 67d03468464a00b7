"""Fetches an embedding model in ONNX format, and runs it."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crawlbus_shared.errors import CrawlbusError

SCALE = 127  # a vector's numbers are stored as whole numbers up to this
_MAX_TOKENS = 256
_MAX_MODEL_BYTES = 900_000_000  # SQLite stores up to 1 GB in a row
_TOKENIZER_FILE = "tokenizer.json"
_ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_BUGS = (AttributeError, NameError, TypeError)  # a wrong call of a library, which no other model would cure


class ModelError(CrawlbusError):
    """Reports a model that cannot be fetched or run."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(
            f"Cannot use the model {name}: {cause}. Set indexer.model to the name of an ONNX model on Hugging Face, "
            "or to a folder that holds one. Searching by words still works."
        )


class ModelFiles(NamedTuple):
    name: str
    tokenizer: bytes
    onnx: bytes


def fetch_model(name: str) -> ModelFiles:
    """Reads a model from a folder, or downloads it from Hugging Face."""
    try:
        tokenizer, onnx = _find_in_folder(Path(name)) if Path(name).is_absolute() else _download(name)
        if onnx is None:
            raise ModelError(name, f"it has none of the files {', '.join(_ONNX_FILES)}")
        if onnx.stat().st_size > _MAX_MODEL_BYTES:
            raise ModelError(name, f"it is larger than {_MAX_MODEL_BYTES:,} bytes")
        return ModelFiles(name, tokenizer.read_bytes(), onnx.read_bytes())
    except OSError as error:
        raise ModelError(name, f"{error.filename}: {error.strerror}") from error


def _find_in_folder(folder: Path) -> tuple[Path, Path | None]:
    if not folder.is_dir():
        raise ModelError(str(folder), "there is no such folder")
    return folder / _TOKENIZER_FILE, next((folder / file for file in _ONNX_FILES if (folder / file).is_file()), None)


def _download(name: str) -> tuple[Path, Path | None]:
    from huggingface_hub import errors, hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        tokenizer = Path(hf_hub_download(name, _TOKENIZER_FILE))
        for file in _ONNX_FILES:
            with suppress(errors.EntryNotFoundError):
                return tokenizer, Path(hf_hub_download(name, file))
    except _BUGS:
        raise
    except Exception as error:  # the library lets its HTTP client's errors through
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(name, f"it is no folder, and Hugging Face cannot be reached or lacks it ({cause})") from error
    return tokenizer, None


class Model:
    """Turns texts into vectors of one length. Threads may share it."""

    def __init__(self, files: ModelFiles) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self._name = files.name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        try:
            tokenizer = Tokenizer.from_str(files.tokenizer.decode())
            tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(files.onnx, options, ["CPUExecutionProvider"])
        except _BUGS:
            raise
        except Exception as error:  # ONNX Runtime's errors have no other base class
            raise ModelError(self._name, _first_line(error)) from error
        self._inputs = [argument.name for argument in self._session.get_inputs()]
        self.dimensions = len(self.embed("test"))

    def embed(self, text: str) -> bytes:
        """Returns a text's vector, as one signed byte for each dimension.

        Texts are never batched: on a CPU that is no quicker, and a quantized model's result would depend on the batch.
        """
        import numpy

        encoding = self._tokenizer.encode(text)
        known = {"input_ids": encoding.ids, "attention_mask": encoding.attention_mask}
        inputs = {name: numpy.array([known.get(name, encoding.type_ids)], numpy.int64) for name in self._inputs}
        try:
            output = self._session.run(None, inputs)[0][0]
        except _BUGS:
            raise
        except Exception as error:
            raise ModelError(self._name, _first_line(error)) from error
        vector = numpy.atleast_2d(output).mean(axis=0, dtype=numpy.float32)
        return bytes(numpy.rint(vector * (SCALE / (numpy.linalg.norm(vector) or 1))).astype(numpy.int8))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:300].rstrip(".")
