"""What the mocks of Azure and Google share: they give out bearer tokens, and later demand them."""

import json
import uuid
from urllib.parse import parse_qsl

from support.http_proxy import DROP, HttpProxy, Reply

SECRET = "client-secret~7f3a+&="


def json_reply(body, status=200, **headers):
    return Reply(status, json.dumps(body).encode(), {"content-type": "application/json", **headers})


class CloudMock(HttpProxy):
    """A subclass has `Request`, whose `kind` names the operation, and `serve`."""

    def __init__(self):
        super().__init__()
        self.default = self.serve
        self.valid, self.issued, self.logins = set(), [], []

    def answer(self, request):
        return super().answer(self.Request(request.method, request.target, request.headers, request.body))

    def issue(self, login, lifetime=3600):
        self.issued.append(token := f"token.{uuid.uuid4().hex}")
        self.logins.append(login)
        self.valid.add(token)
        return json_reply({"access_token": token, "expires_in": lifetime, "token_type": "Bearer"})

    def has_token(self, request):
        return request.headers.get("authorization", "").removeprefix("Bearer ") in self.valid

    @staticmethod
    def form(request):
        assert request.headers["content-type"] == "application/x-www-form-urlencoded"
        return dict(parse_qsl(request.body.decode()))

    @staticmethod
    def refuse_login(code):
        return json_reply({"error": code, "error_description": "The mock knows no such login.\r\nTrace: 1"}, 400)

    def lose_reply(self, request):
        self.serve(request)
        return DROP
