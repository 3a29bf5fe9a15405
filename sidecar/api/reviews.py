"""Ask the API server who a token belongs to, and what an account may do."""

from http import HTTPStatus

from sidecar.api.client import Client
from sidecar.api.objects import Review

_AUTHORIZATION = "/apis/authorization.k8s.io/v1"


def review_scraper(client: Client, token: str) -> HTTPStatus:
    path = "/apis/authentication.k8s.io/v1/tokenreviews"
    identity = client.post(path, {"spec": {"token": token}}, Review).status
    if not identity.authenticated:
        return HTTPStatus.UNAUTHORIZED
    user = identity.user
    spec = {
        "user": user.username,
        "uid": user.uid,
        "groups": user.groups,
        "extra": user.extra,
        "nonResourceAttributes": {"path": "/metrics", "verb": "get"},
    }
    verdict = client.post(f"{_AUTHORIZATION}/subjectaccessreviews", {"spec": spec}, Review).status
    return HTTPStatus.OK if verdict.allowed else HTTPStatus.FORBIDDEN


def may(client: Client, verb: str, group: str, resource: str) -> bool:
    spec = {"resourceAttributes": {"verb": verb, "group": group, "resource": resource}}
    path = f"{_AUTHORIZATION}/selfsubjectaccessreviews"
    return client.post(path, {"spec": spec}, Review).status.allowed
