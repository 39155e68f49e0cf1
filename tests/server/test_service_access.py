import json
import sqlite3
import time
from contextlib import closing

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from guardrails.server.identity_provider import IdentityProvider
from guardrails.server.routes import ROUTES
from guardrails.server.tokens import CACHE_SECONDS, PERMISSIONS

BIG_REFUND = {"tool": "refund", "args": {"amount": 6000}, "session": "s"}


def test_every_route_refuses_whoever_lacks_its_permission(service):
    clients, anonymous = {can: service.client(can) for can in PERMISSIONS}, service.client()
    assert {route.path for route in ROUTES if not route.needs} == {"/healthz", "/openapi.json"}
    for route in (route for route in ROUTES if route.needs):
        assert "decide" not in route.needs or route.needs == ("decide",)
        assert anonymous.request(route.method, route.path).status_code == 401
        assert anonymous.request(route.method, route.path, headers={"x-api-key": "gr_wrong"}).status_code == 401
        for can, client in clients.items():
            assert (client.request(route.method, route.path).status_code == 403) == (can not in route.needs)


def test_only_known_names_are_served(start):
    client = start(hosts=["guard.example.com"]).client()
    hosts = {"localhost:1": 200, "[::1]:80": 200, "Guard.example.com:443": 200, "other.example": 400, "[": 400}
    assert {host: client.get("/healthz", headers={"host": host}).status_code for host in hosts} == hosts


def test_a_cookie_is_private_works_only_from_our_pages_and_ends_with_its_token(service):
    token, browser = service.token("approve"), service.client()
    cookie = browser.post("/v1/session", headers={"authorization": f"Bearer {token}"}).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert token not in cookie
    asked = service.client("decide").post("/v1/before_tool", json=BIG_REFUND | {"args": {"amount": 200}}).json()
    origins = [{}, {"origin": "null"}, {"origin": "http://127.0.0.1:1"}, {"origin": service.url}]
    path = f"/v1/questions/{asked['id']}/answer"
    statuses = [browser.post(path, json={"approved": True}, headers=each).status_code for each in origins]
    assert statuses == [403, 403, 403, 200]
    assert "unsafe" not in browser.get("/").headers["content-security-policy"]
    service.tokens.revoke(service.tokens.find(token).key)
    time.sleep(CACHE_SECONDS)
    assert browser.get("/").status_code == 401


def test_the_cookie_is_secure_behind_an_https_proxy(start):
    client = start(hosts=["guard.example.com"]).client("approve")
    response = client.post("/v1/session", headers={"origin": "https://guard.example.com"})
    assert "Secure" in response.headers["set-cookie"]


def test_a_jwt_is_verified_and_its_claims_become_the_approver(start, tmp_path):
    key, other = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [public]}))
    provider = IdentityProvider(str(tmp_path / "keys.json"), "idp", "guard", ["approve:groups=staff"], "X-Jwt")
    service = start(provider=provider)
    claims = {"iss": "idp", "aud": "guard", "sub": "ann", "exp": time.time() + 600, "groups": ["staff"]}

    def signed(key=key, algorithm="ES256", **changes):
        fields = {name: value for name, value in (claims | {"role": "manager"} | changes).items() if value}
        return jwt.encode(fields, key, algorithm)

    def status(token):
        return client.get("/v1/questions", headers={"authorization": f"Bearer {token}"}).status_code

    client = service.client()
    wrong = [signed(other), signed(None, "none"), signed("s" * 32, "HS256"), signed(aud="x"), signed(iss="x"), "a.b"]
    wrong += [signed(exp=1), signed(exp=None), signed(sub=None), signed(exp=10**400), signed(padding="a" * 16_000)]
    assert {status(token) for token in wrong} == {401}
    assert [status(signed()), status(signed(groups="staffers"))] == [200, 403]
    assert client.post("/v1/before_tool", headers={"authorization": f"Bearer {signed()}"}).status_code == 403
    path = f"/v1/questions/{service.client('decide').post('/v1/before_tool', json=BIG_REFUND).json()['id']}/answer"
    assert client.post(path, json={"approved": True}, headers={"x-jwt": signed()}).status_code == 403
    answered = client.post(path, json={"approved": True}, headers={"x-jwt": signed(), "origin": service.url})
    assert answered.json()["answers"][0]["by"] == "ann"
    (tmp_path / "keys.json").write_text("{")
    assert status(signed(sub="bob")) == 503


def test_a_damaged_token_is_named(service, tmp_path):
    client = service.client("audit")
    with closing(sqlite3.connect(tmp_path / "tokens.db")) as database, database:
        database.execute("UPDATE state SET record = substr(record, 1, 30) WHERE record LIKE '%audit%'")
    response = client.get("/v1/session")
    assert (response.status_code, "damaged record of a token" in response.text) == (503, True)
