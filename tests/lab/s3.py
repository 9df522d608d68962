"""MinIO: one server on plain HTTP, and one on TLS under a private authority, with a key for SSE. And SeaweedFS."""

import base64
import json
import os

from lab.process import once, start, write
from lab.software import RUN, Word, conda, need

PORT, TLS_PORT = 18900, 18901
ENDPOINT, TLS_ENDPOINT = f"http://127.0.0.1:{PORT}", f"https://127.0.0.1:{TLS_PORT}"
SEAWEED_PORT = 18910  # and the seven after it
SEAWEED_ENDPOINT = f"http://127.0.0.1:{SEAWEED_PORT}"
BUCKET, KEY, SECRET = "lab", "labkey", "labsecret-7f3a"
CERTS = RUN / "s3-tls/certs"
AUTHORITY = RUN / "s3-tls/authority.pem"

S3A_SETTINGS = {
    "fs.s3a.endpoint": ENDPOINT,
    "fs.s3a.endpoint.region": "us-east-1",
    "fs.s3a.path.style.access": "true",
    "fs.s3a.access.key": KEY,
    "fs.s3a.secret.key": SECRET,
    "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
}
CLIENT_VARIABLES = {
    "AWS_ENDPOINT_URL": ENDPOINT,
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def start_minio(name: str, port: int, env: dict[str, str]) -> None:
    home = RUN / name
    (home / "data" / BUCKET).mkdir(parents=True, exist_ok=True)  # a folder here is a bucket
    options: list[Word] = ["--quiet", "--certs-dir", home / "certs", "--address", f"127.0.0.1:{port}"]
    env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off", **env}
    start(f"{name}.minio", [conda("minio") / "minio", "server", *options, home / "data"], port, env)


def up() -> None:
    start_minio("s3", PORT, {})


def up_tls() -> None:
    if not (CERTS / "public.crt").exists():
        CERTS.mkdir(parents=True, exist_ok=True)
        request: list[Word] = [need("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30"]
        signer = AUTHORITY.with_suffix(".key")
        once("s3-tls.certs", [*request, "-subj", "/CN=lab authority", "-keyout", signer, "-out", AUTHORITY])
        names = ["-subj", "/CN=lab", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        files: list[Word] = ["-keyout", CERTS / "private.key", "-out", CERTS / "public.crt"]
        once("s3-tls.certs", [*request, *names, "-CA", AUTHORITY, "-CAkey", signer, *files])
    start_minio("s3-tls", TLS_PORT, {"MINIO_KMS_SECRET_KEY": f"lab-key:{base64.b64encode(bytes(range(32))).decode()}"})


def up_seaweed() -> None:
    """A second S3 server. It has no bucket yet."""
    home = RUN / "seaweed"
    (home / "data").mkdir(parents=True, exist_ok=True)
    user = {"name": "lab", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    write(home / "users.json", json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    options = [f"-{name}={SEAWEED_PORT + i}" for i, name in enumerate(names)]
    options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
    options += ["-master.volumeSizeLimitMB=256", "-volume.max=32", f"-dir={home}/data", f"-s3.config={home}/users.json"]
    start("seaweed.weed", [conda("seaweed") / "weed", "server", "-s3", *options], SEAWEED_PORT)
