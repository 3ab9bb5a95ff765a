"""Chat completions from an OpenAI-compatible server, with retries and a cache."""

import os
import re
from typing import Any, NamedTuple

import msgspec
import openai

from ske.errors import SkeError
from ske.labelling.prompt import Reply, parse_reply
from ske.labelling.reply_cache import ReplyCache, compute_request_key

KEY_VARIABLE = "OPENAI_API_KEY"
URL_PATTERN = re.compile(r"https?://(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#]*)?", re.IGNORECASE)
MAX_RETRIES = 6  # with the client's exponential backoff, about 20 seconds
FATAL_STATUS_CODES = (*range(300, 400), 401, 402, 403, 404, 405)  # the same for every text
MAX_DETAIL_LENGTH = 300


class Failure(NamedTuple):
    """A request that gave no valid reply. `detail` is the server's message, if it sent an error."""

    cause: str
    detail: str = ""
    is_transient: bool = False  # whether the server is at fault, rather than this text


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: tuple[_Choice]


class ChatClient:
    def __init__(self, url: str, cache: ReplyCache) -> None:
        if not URL_PATTERN.fullmatch(url):  # not quoted, since it may contain a password
            raise SkeError(
                "--llm must be a base URL such as http://localhost:8080/v1, without credentials "
                f"or a query; the API key is read from {KEY_VARIABLE}"
            )
        self.url, self.cache = url.rstrip("/").removesuffix("/chat/completions"), cache
        self._api_key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]*", self._api_key):
            raise SkeError(f"{KEY_VARIABLE} must contain only visible ASCII characters")
        # Texts go only to `url`: not to a redirect's target, nor through a proxy unless encrypted.
        http_client = openai.DefaultHttpxClient(
            follow_redirects=False, trust_env=url.lower().startswith("https:")
        )
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self._api_key or "none",  # the client requires one, but a local server does not
            max_retries=MAX_RETRIES,
            http_client=http_client,
        )

    def close(self) -> None:
        self._client.close()

    def fetch_reply(self, request: dict[str, Any], sample_index: int) -> Reply | Failure:
        """Return the cached reply, or send `request`. Raise SkeError if no request can succeed."""
        key = compute_request_key(self.url, request, sample_index)
        if (content := self.cache.get_reply(key)) is not None:
            return parse_reply(content)
        try:
            response = self._client.chat.completions.with_raw_response.create(**request)
            [choice] = msgspec.json.decode(response.content, type=_Completion).choices
            if choice.message.refusal or choice.finish_reason == "content_filter":
                return Failure("a refusal")
            if choice.finish_reason == "length":
                return Failure("a truncated reply")
            content = choice.message.content or ""
            reply = parse_reply(content)
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            return Failure("a malformed reply")
        except openai.APITimeoutError:
            return Failure("a timeout", self.url, is_transient=True)
        except openai.APIConnectionError as error:
            detail = f"{self.url}: {self._redact(error.__cause__ or error)}"
            return Failure("a connection error", detail, is_transient=True)
        except openai.APIStatusError as error:
            code, detail = error.status_code, self._redact(error.response.text)
            if code in FATAL_STATUS_CODES:
                raise SkeError(
                    f"{self.url} returned HTTP {code}; check the URL (it usually ends in /v1), "
                    f"--model and {KEY_VARIABLE}: {detail}"
                ) from None  # the cause holds the unredacted message
            return Failure(f"HTTP {code}", detail, is_transient=code == 429 or code >= 500)
        self.cache.store_reply(key, msgspec.json.encode(reply).decode())
        return reply

    def _redact(self, error: object) -> str:
        message = str(error).replace(self._api_key, "***") if self._api_key else str(error)
        return repr(message[:MAX_DETAIL_LENGTH])
