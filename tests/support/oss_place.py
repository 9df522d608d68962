"""A directory on the OSS mock, written and read by Alibaba's SDK."""

import hashlib
import uuid

import alibabacloud_oss_v2 as sdk

from lab.places import Place, with_parents
from support.oss_mock import BUCKET, KEY, REGION, SECRET


def oss_client(mock, key=KEY, secret=SECRET, token=None, **settings):
    config = sdk.config.load_default()
    config.credentials_provider = sdk.credentials.StaticCredentialsProvider(key, secret, token)
    for name, value in {"region": REGION, "endpoint": mock.url, "retry_max_attempts": 1, **settings}.items():
        setattr(config, name, value)
    return sdk.Client(config)


class OssPlace(Place):
    def __init__(self, mock):
        self.client = oss_client(mock)
        self.parent = f"{uuid.uuid4().hex[:12]}/"
        self.prefix = f"{self.parent}data/"
        self.url = f"oss://{BUCKET}/{self.parent}data"

    def at(self, path):
        return {"bucket": BUCKET, "key": self.prefix + path}

    def write(self, tree, **options):
        for path, data in tree.items():
            self.client.put_object(sdk.PutObjectRequest(**self.at(path), body=data or b"", **options))

    def objects(self, prefix):
        pages = self.client.list_objects_v2_paginator().iter_page(
            sdk.ListObjectsV2Request(bucket=BUCKET, prefix=prefix)
        )
        return {row.key.removeprefix(prefix): row for page in pages for row in page.contents or []}

    def get(self, path):
        with self.client.get_object(sdk.GetObjectRequest(**self.at(path))).body as body:
            return body.read()

    def head(self, path):
        return self.client.head_object(sdk.HeadObjectRequest(**self.at(path)))

    def read(self):
        paths = filter(None, self.objects(self.prefix))
        return with_parents({p: None if p.endswith("/") else hashlib.sha256(self.get(p)).hexdigest() for p in paths})

    def uploads(self):
        request = sdk.ListMultipartUploadsRequest(bucket=BUCKET, prefix=self.parent)
        return self.client.list_multipart_uploads(request).uploads or []

    def stamps(self):
        return {path: (row.etag, row.last_modified) for path, row in self.objects(self.parent).items()}

    def litter(self):
        return super().litter() + [f"upload of {upload.key}" for upload in self.uploads()]

    def remove(self, path=""):
        prefix = self.prefix + path if path else self.parent
        for rest in self.objects(prefix):
            if not rest or prefix.endswith("/"):
                self.client.delete_object(sdk.DeleteObjectRequest(bucket=BUCKET, key=prefix + rest))
