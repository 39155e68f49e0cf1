"""Signing people in with a JWT from an identity provider or a proxy."""

from collections.abc import Sequence
from json import JSONDecodeError
from typing import Any

import jwt

from guardrails.engine.approvals.eligibility import approver_of
from guardrails.errors import AnswerError, GuardrailsError
from guardrails.home import user_path
from guardrails.server.messages import HttpError
from guardrails.server.tokens import Identity

# No shared secrets: with one of those, whoever can verify a token can also forge it.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 30


class KeysError(GuardrailsError):
    """The file of keys cannot be read."""


class IdentityProvider:
    """`keys` is a JWKS, as a file or an HTTPS URL. A grant is `PERMISSION` or `PERMISSION:CLAIM=VALUE`."""

    def __init__(self, keys: str, issuer: str, audience: str, grants: Sequence[str], header: str | None = None) -> None:
        self.header = header and header.lower().encode()
        self._issuer, self._audience = issuer, audience
        self._grants = [_grant(text) for text in grants]
        self._file = user_path(keys)
        self._client = jwt.PyJWKClient(keys, timeout=5) if keys.startswith("https://") else None
        if self._client is None:
            self._keys_in_file()

    def verify(self, token: str) -> Identity:
        try:
            claims = jwt.decode(
                token,
                self._key_for(token),
                _ALGORITHMS,
                {"require": ["exp", "sub"]},
                audience=self._audience,
                issuer=self._issuer,
                leeway=_CLOCK_SKEW_SECONDS,
            )
            can = {name for name, claim, value in self._grants if not claim or _holds(claims.get(claim), value)}
            person = claims | {"id": claims["sub"]}
            if "approve" in can:
                approver_of(person)
            return Identity(person, sorted(can), float(claims["exp"]))
        except AnswerError as error:
            raise HttpError(401, f"the JWT is not accepted: {str(error).replace('`by`', 'its payload')}") from None
        except (jwt.PyJWKClientConnectionError, KeysError, JSONDecodeError):
            raise HttpError(503, "the identity provider's keys cannot be read") from None
        except (jwt.PyJWTError, OverflowError) as error:
            raise HttpError(401, f"the JWT is not accepted: {error}") from None

    def _key_for(self, token: str) -> jwt.PyJWK:
        if self._client is not None:
            return self._client.get_signing_key_from_jwt(token)
        wanted = jwt.get_unverified_header(token).get("kid")
        for key in self._keys_in_file():
            if wanted in (None, key.key_id):
                return key
        raise jwt.InvalidTokenError("its key is unknown")

    def _keys_in_file(self) -> list[jwt.PyJWK]:
        """Read each time, so that keys can be rotated."""
        try:
            return jwt.PyJWKSet.from_json(self._file.read_text("utf-8-sig")).keys
        except (OSError, ValueError, AttributeError, jwt.PyJWTError) as error:
            raise KeysError(f"`{self._file}` is neither an https:// URL nor a JWKS file: {error}") from None


def _grant(text: str) -> tuple[str, str, str]:
    permission, colon, condition = text.partition(":")
    claim, _, value = condition.partition("=")
    if permission not in ("approve", "audit") or (colon and not (claim and value)):
        raise GuardrailsError(f"`{text}` is not `approve` or `audit`, alone or followed by `:CLAIM=VALUE`")
    return permission, claim, value


def _holds(claim: Any, value: str) -> bool:
    return value in claim if isinstance(claim, list) else bool(claim == value)
