"""The secret behind pseudonyms, signed tokens and encrypted names."""

import base64
import hmac
import secrets
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock
from itsdangerous import BadData, URLSafeSerializer

from meme_models.common.whole_files import atomic_write

MIN_LENGTH = 16
FINGERPRINT_LENGTH = 12


class Key:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self.fingerprint = self._digest("fingerprint").hex()[:FINGERPRINT_LENGTH]
        self._cipher = Fernet(base64.urlsafe_b64encode(self._digest("names")))

    def _digest(self, message: str) -> bytes:
        """Return the HMAC of a message under the secret."""
        return hmac.digest(self._secret, message.encode(), "sha256")

    def pseudonym(self, account: str) -> str:
        """Derive an account's pseudonym. It starts with the key's fingerprint, so keys cannot be mixed."""
        return f"{self.fingerprint}-{self._digest(f'account:{account}').hex()[:20]}"

    def sign(self, purpose: str, content: Any) -> str:
        """Return a URL-safe token that holds `content` and is valid for one purpose."""
        return URLSafeSerializer(self._digest(f"sign:{purpose}")).dumps(content)

    def verify(self, purpose: str, token: str) -> Any:
        """Return a token's content, or None if this key did not sign it for this purpose."""
        try:
            return URLSafeSerializer(self._digest(f"sign:{purpose}")).loads(token)
        except BadData:
            return None

    def encrypt(self, name: str) -> str:
        return self._cipher.encrypt(name.encode()).decode()

    def decrypt(self, encrypted: str) -> str | None:
        try:
            return self._cipher.decrypt(encrypted).decode()
        except InvalidToken:
            return None


def create_key_file(path: Path) -> None:
    """Write a new random secret that only its owner can read, unless the file exists."""
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with atomic_write(path, permissions=0o600) as file:
                file.write(secrets.token_urlsafe(32).encode())
