"""Google Cloud Translation, Basic edition (v2), with an API key."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

import requests

from caplib.errors import CaplibError
from caplib.translation.translator import TryLaterError

KEY = "GOOGLE_TRANSLATE_API_KEY"
URL = "https://translation.googleapis.com/language/translate/v2"
_TIMEOUTS = (10, 120)  # seconds to connect, and to be answered


class Google:
    name, paid = "google", True
    # The service takes 128 strings and 100 kB a request, and advises 5,000 characters, which JSON makes 60 kB at worst.
    most_sentences, most_characters = 128, 5_000

    def __init__(self, language: str) -> None:
        self.language, self.identity = language, f"google-v2-{language}"
        self._session = requests.Session()

    def check(self) -> None:
        _api_key()

    def translate(self, sentences: Sequence[str]) -> list[str]:
        # The default format is HTML, which would escape quotes and swallow "<b>".
        body = {"q": list(sentences), "source": "en", "target": self.language, "format": "text"}
        try:
            # The key travels in a header and follows no redirect, so that no URL, log or other host gets it.
            response = self._session.post(
                URL, json=body, headers={"X-goog-api-key": _api_key()}, timeout=_TIMEOUTS, allow_redirects=False
            )
        except requests.RequestException as error:
            # A request that was taken and never answered may be billed, so only the user sends it again.
            kind = TryLaterError if isinstance(error, requests.ConnectionError) else CaplibError
            raise kind(f"Google did not answer ({type(error).__name__}). Check the network.") from None
        if response.status_code != 200:
            raise _refusal(response)
        with suppress(ValueError, KeyError, TypeError):
            texts = [each["translatedText"] for each in response.json()["data"]["translations"]]
            if len(texts) == len(sentences) and all(isinstance(text, str) for text in texts):
                return texts
        raise CaplibError(f"Google's answer is not {len(sentences)} translations. Is a proxy or login page in between?")


def _api_key() -> str:
    key = os.environ.get(KEY, "").strip()
    if not key:
        raise CaplibError(
            f"Google needs an API key, and {KEY} is not set. Set it to a key of a project with the Cloud Translation "
            "API enabled, or pass --translator helsinki, which is free."
        )
    if not re.fullmatch(r"[\w.-]+", key, re.ASCII):
        raise CaplibError(
            f"{KEY} holds a space, a quote or another character that no key has. Set it to the key alone."
        )
    return key


def _refusal(response: requests.Response) -> CaplibError:
    status, message = response.status_code, response.reason
    with suppress(ValueError, KeyError, TypeError):
        message = response.json()["error"]["message"]
    message = " ".join(str(message).replace(_api_key(), "[key]").split()).rstrip(".")  # a suspension quotes the key
    refusal = f'Google refused with {status}, "{message}".'
    if re.search("daily limit|per day", message, re.IGNORECASE):
        return CaplibError(f"{refusal} The day's quota is spent: raise it, or wait until midnight Pacific Time.")
    if status == 429 or "rate limit" in message.lower():
        return TryLaterError(f"{refusal} The quota for a minute stays spent: raise it, or try later.")
    if status >= 500:
        return TryLaterError(f"{refusal} Try later.")
    return CaplibError(
        f"{refusal} Check {KEY}, and that its project has billing and the Cloud Translation API enabled."
    )
