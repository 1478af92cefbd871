"""Blobs in an S3 bucket. The endpoint, region and credentials are found as by every AWS tool."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from s3transfer.exceptions import RetriesExceededError

from keirin.errors import InputError
from keirin.settings import Settings
from keirin.store.blobs.cache import Cache

_CONFIG = Config(
    connect_timeout=5,
    read_timeout=60,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=32,
    # Many servers that speak S3 lack AWS's newer checksums, and a blob's key holds one anyway.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class S3Backend:
    def __init__(self, settings: Settings, *, bucket: str, folder: str) -> None:
        self._bucket, self._folder = bucket, f"{folder}/" if folder else ""
        self._cache = Cache(settings.folder("cache"), most_bytes=settings.cache_gib * 2**30)
        self._clients: dict[int, Any] = {}
        try:
            with self._s3() as s3:
                s3.list_objects_v2(Bucket=bucket, Prefix=self._folder, MaxKeys=1)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"KEIRIN_BLOB_URL: cannot use the bucket {bucket}: {cause}") from None

    def write(self, key: str, content: IO[bytes]) -> None:
        with self._s3() as s3:
            s3.upload_fileobj(content, **self._at(key))

    def read(self, key: str) -> bytes:
        with self._s3() as s3:
            content: bytes = s3.get_object(**self._at(key))["Body"].read()
        return content

    def open(self, key: str) -> IO[bytes]:
        with self._s3() as s3:
            return self._cache.open(
                key,
                size=lambda: self.size(key),
                fetch=lambda file: s3.download_fileobj(Fileobj=file, **self._at(key)),
            )

    def size(self, key: str) -> int:
        with self._s3() as s3:
            return int(s3.head_object(**self._at(key))["ContentLength"])

    def forget(self, key: str) -> None:
        self._cache.drop(key)

    def delete(self, key: str) -> None:
        self.forget(key)
        with self._s3() as s3:
            s3.delete_object(**self._at(key))

    def written_at(self, prefix: str) -> Iterator[tuple[str, float]]:
        with self._s3() as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=self._folder + prefix):
                for item in page.get("Contents", ()):
                    yield item["Key"].removeprefix(self._folder), item["LastModified"].timestamp()

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._folder + key}

    @contextmanager
    def _s3(self) -> Iterator[Any]:
        try:
            if os.getpid() not in self._clients:  # a client's connections must not cross a fork
                region = os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION")  # boto3 reads the first
                self._clients[os.getpid()] = boto3.Session(region_name=region or None).client("s3", config=_CONFIG)
            yield self._clients[os.getpid()]
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            raise OSError(errno.ENOENT if code in ("404", "NoSuchKey") else errno.EIO, f"S3 answered {code}") from error
        except (BotoCoreError, Boto3Error, RetriesExceededError) as error:
            raise OSError(errno.EIO, f"S3 cannot be reached ({type(error).__name__})") from error
