"""Objects in S3-compatible storage. The local folder holds each only until it is uploaded."""

import errno
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, BinaryIO

from scintra.store.files import ObjectFiles
from scintra.system.extras import optional


@dataclass(frozen=True)
class BucketFiles(ObjectFiles):
    url: str
    endpoint: str

    def open(self, key: str) -> BinaryIO:
        file = tempfile.TemporaryFile(dir=self.root)  # noqa: SIM115 - the caller closes it
        with self._bucket() as bucket:
            for chunk in bucket.get(key):
                file.write(chunk)
        file.seek(0)
        return file

    def publish(self, key: str) -> None:
        with self._bucket() as bucket:
            bucket.put(key, self.path(key))
        super().delete(key)

    def keys(self) -> Iterator[str]:
        with self._bucket() as bucket:
            yield from (found["path"] for lot in bucket.list() for found in lot)

    def delete(self, key: str) -> None:
        with self._bucket() as bucket:
            bucket.delete(key)

    def check_ready(self) -> None:
        super().check_ready()
        with self._bucket() as bucket:
            bucket.list_with_delimiter("ready")

    @contextmanager
    def _bucket(self) -> Iterator[Any]:
        """Its faults are raised as a file system's would be."""
        library_error = optional("obstore.exceptions", "s3").BaseError
        try:
            yield _connect(self.url, self.endpoint)
        except FileNotFoundError as error:
            if "NoSuchBucket" not in str(error):
                raise OSError(errno.ENOENT, "it is not in the object storage") from None
            raise OSError(errno.EHOSTDOWN, f"there is no bucket for {self.url}") from None
        except library_error as error:
            code = re.search(r"<Code>(\w+)</Code>", str(error))
            cause = f"answered {code[1]}" if code else "can't be reached, or has no credentials"
            raise OSError(errno.EHOSTDOWN, f"the object storage {cause}") from None


@cache
def _connect(url: str, endpoint: str) -> Any:
    """Credentials come from the usual AWS_ variables."""
    return optional("obstore.store", "s3").S3Store.from_url(
        url,
        config={"endpoint": endpoint} if endpoint else {},
        client_options={"allow_http": endpoint.startswith("http:"), "timeout": "10m"},
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)},
    )
