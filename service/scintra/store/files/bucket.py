"""Objects in S3-compatible storage. The local folder holds each only until it is uploaded."""

import errno
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, BinaryIO

from scintra.store.files.local import ObjectFiles
from scintra.system.extras import optional

_TRIAL_KEY = "ready"


@dataclass(frozen=True)
class BucketFiles(ObjectFiles):
    url: str
    endpoint: str
    time_limit_seconds: float  # how long the storage may be silent

    def open(self, key: str) -> BinaryIO:
        file = tempfile.TemporaryFile(dir=self.root)  # noqa: SIM115 - the caller closes it
        with self._bucket() as bucket:
            for chunk in bucket.get(key):
                file.write(chunk)
        file.seek(0)
        return file

    def publish(self, key: str) -> None:
        with self._bucket() as bucket:
            # Few parts at once, so that each gets through in time on a slow link.
            bucket.put(key, self.path(key), max_concurrency=4)
        super().delete(key)

    def keys(self) -> Iterator[str]:
        with self._bucket() as bucket:
            paths = (found["path"] for batch in bucket.list() for found in batch)
            yield from (path for path in paths if path != _TRIAL_KEY)

    def delete(self, key: str) -> None:
        super().delete(key)  # if its upload was interrupted
        with self._bucket() as bucket:
            bucket.delete(key)

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), self._bucket() as bucket:
            return super().exists(key) or bool(bucket.head(key))
        return False

    def check_bucket(self) -> None:
        """Raises what would stop an object from being uploaded."""
        with self._bucket() as bucket:
            bucket.put(_TRIAL_KEY, b"")
            bucket.delete(_TRIAL_KEY)

    @contextmanager
    def _bucket(self) -> Iterator[Any]:
        """Its faults are raised as a file system's would be."""
        library_error = optional("obstore.exceptions", "s3").BaseError
        try:
            yield _connect(self.url, self.endpoint, self.time_limit_seconds)
        except FileNotFoundError as error:
            if "NoSuchBucket" not in str(error):
                raise OSError(errno.ENOENT, "it is not in the object storage") from None
            raise OSError(errno.EHOSTDOWN, f"there is no bucket for {self.url}") from None
        except library_error as error:
            code = re.search(r"<Code>(\w+)</Code>", str(error))
            cause = f"answered {code[1]}" if code else "can't be reached, or has no credentials"
            raise OSError(errno.EHOSTDOWN, f"the object storage {cause}") from None


@cache
def _connect(url: str, endpoint: str, time_limit_seconds: float) -> Any:
    """Credentials come from the usual AWS_ variables."""
    limit = timedelta(seconds=time_limit_seconds)
    return optional("obstore.store", "s3").S3Store.from_url(
        url,
        config={"endpoint": endpoint} if endpoint else {},
        client_options={
            "allow_http": endpoint.startswith("http:"),
            "connect_timeout": min(limit, timedelta(seconds=5)),
            "read_timeout": limit,
            "timeout": "1h",
        },
        # Quick faults are tried again, but a request that got no answer is not.
        retry_config={"max_retries": 3, "retry_timeout": limit / 2},
    )
