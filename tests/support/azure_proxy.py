"""Azure Blob Storage: Azurite, behind a proxy that plays Entra ID and injects faults."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote, urlsplit

from azure.storage.blob import generate_account_sas, generate_container_sas

from lab import azurite
from support.cloud_mock import SECRET, CloudMock
from support.http_proxy import Reply, Request

RESOURCE = "https://storage.azure.com/"


def sas(permission="racwdl", hours=1):
    end = datetime.now(UTC) + timedelta(hours=hours)
    return generate_container_sas(azurite.ACCOUNT, azurite.CONTAINER, azurite.KEY, permission=permission, expiry=end)


def azure_error(status, code):
    body = f"<Error><Code>{code}</Code><Message>The mock refuses.\nRequestId:1</Message></Error>"
    return Reply(status, body.encode(), {"x-ms-error-code": code})


class AzureRequest(Request):
    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def key(self):
        return unquote("".join(self.path.split("/", 3)[3:]))

    @property
    def operation(self):
        query = self.query
        if self.path.endswith("/token"):
            return "token"
        if "x-ms-rename-source" in self.headers:
            return "rename"
        if "action" in query:
            return "get-access" if self.method == "HEAD" else "set-access"
        if query.get("comp") == "blocklist":
            return "complete" if self.method == "PUT" else "list-parts"
        names = {"block": "part", "list": "list", "properties": "account", "tier": "tier"}
        return names.get(query.get("comp"), self.method.lower())

    @property
    def kind(self):
        return "state" if ".drover" in self.key + self.query.get("prefix", "") else self.operation

    def forward(self):
        return super().forward(azurite.PORT)


class AzureProxy(CloudMock):
    Request = AzureRequest
    refused_in_names = "".join(map(chr, [*range(1, 32), 127]))
    uploads = ()  # uncommitted blocks are no litter that anyone could remove

    def __init__(self):
        super().__init__()
        self.page_size = None
        addresses = ("AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_AUTHORITY_HOST", "AZURE_POD_IDENTITY_AUTHORITY_HOST")
        self.env = {**dict.fromkeys(addresses, self.url), "AZURE_STORAGE_KEY": azurite.KEY}

    @property
    def secrets(self):
        return [*self.issued, SECRET, azurite.KEY, "sig="]

    def place(self):
        return azurite.AzurePlace(azurite.azure_container())

    def serve(self, request):
        if request.operation == "token":
            return self.log_in(request)
        if request.headers.get("authorization", "").startswith("Bearer ") and not self.has_token(request):
            return azure_error(401, "InvalidAuthenticationInfo")
        return self.store(request)

    def store(self, request):
        """Azurite takes no token without TLS, and a smaller page breaks a signature, so those go with a SAS."""
        is_paged = self.page_size and request.operation == "list"
        if is_paged or self.has_token(request):
            end = datetime.now(UTC) + timedelta(hours=1)
            query = generate_account_sas(azurite.ACCOUNT, azurite.KEY, "sco", "rwdlac", end)
            target = (
                re.sub(r"maxresults=\d+", f"maxresults={self.page_size}", request.target)
                if is_paged
                else request.target
            )
            headers = {name: value for name, value in request.headers.items() if name != "authorization"}
            request = AzureRequest(
                request.method, f"{target}{'&' if '?' in target else '?'}{query}", headers, request.body
            )
        return request.forward()

    def log_in(self, request):
        """Entra ID gives a lifetime as a string, but for its newer endpoint."""
        if request.method == "GET":
            is_right = request.headers.get("metadata") == "true" and request.query["resource"] == RESOURCE
            return self.issue(f"managed {request.query.get('client_id')}", "3599") if is_right else Reply(400)
        form, is_new = self.form(request), "/v2.0/" in request.path
        is_for_storage = form.get("scope") == f"{RESOURCE}.default" if is_new else form.get("resource") == RESOURCE
        if not (request.path.startswith("/tenant/") and is_for_storage and form["grant_type"] == "client_credentials"):
            return self.refuse_login("invalid_request")
        if form.get("client_assertion") == SECRET and form["client_assertion_type"].endswith(":jwt-bearer"):
            return self.issue(f"workload {form['client_id']}")
        if form.get("client_secret") == SECRET:
            return self.issue(f"client {form['client_id']}", 3599 if is_new else "3599")
        return self.refuse_login("invalid_client")
