"""Put one question to a server that speaks OpenAI's chat protocol, and word whatever goes wrong."""

from collections.abc import Callable
from typing import Any

import httpx2
import openai
from pydantic import BaseModel, Field, ValidationError

from meme_models.common.settings import OpinionSettings
from meme_models.common.terminal import say
from meme_models.scoring.opinion.question import MALFORMED, Answer, NoAnswer, Question, read_answer

# A model that thinks aloud spends these before it answers.
_MAX_TOKENS = 2_000
_MAX_REPLY_BYTES = 2**20
# The client adds others from OPENAI_* variables, which are meant for another server.
_HEADERS_SENT = ("host", "accept", "content-type", "content-length", "user-agent", "x-stainless-raw-response")
_MIN_SECRET_LENGTH = 8


class ServerTrouble(Exception):
    """A failure that the next meme would probably meet too. Its message is a `NoAnswer`'s cause."""


class NotSent(openai.OpenAIError):
    """Stops a call before it is made. The client lets this pass, and does not try again."""


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class Chat:
    """A client of one server. `before_call` hears of every request, retries too, and may raise `NotSent`."""

    def __init__(self, settings: OpinionSettings, before_call: Callable[[], None]) -> None:
        self._settings, self._before_call = settings, before_call
        self._takes_options = True
        self._logged: set[int] = set()
        transport = openai.DefaultAsyncHttpxClient(
            # A redirect, or a proxy for plain HTTP, would take the meme or the key somewhere else.
            follow_redirects=False,
            trust_env=settings.url.lower().startswith("https:"),
            event_hooks={"request": [self._prepare]},
        )
        self._client = openai.AsyncOpenAI(
            base_url=settings.url, api_key="set for each request", timeout=None, http_client=transport
        )

    async def ask(self, question: Question) -> Answer | NoAnswer:
        """Ask, with two retries after a 429, a 5xx or a lost connection. Raises `ServerTrouble`."""
        try:
            body = await self._complete(question)
            choice = _Completion.model_validate_json(body).choices[0]
        except ValidationError:
            raise ServerTrouble(MALFORMED) from None
        except openai.APIStatusError as error:
            self._log_once(error)
            if error.status_code in (400, 413, 422):
                return NoAnswer(f"its server refused the meme (HTTP {error.status_code})")
            what = "is limiting the rate" if error.status_code == 429 else "gave an error"
            raise ServerTrouble(f"its server {what} (HTTP {error.status_code})") from None
        except (openai.APIError, httpx2.HTTPError, OSError):
            raise ServerTrouble("its server could not be reached") from None
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return NoAnswer("it refused to answer")
        if choice.finish_reason == "length":
            return NoAnswer("its answer was cut short")
        text = self._without_key(choice.message.content or "")
        return read_answer(text, self._settings.model, question.policy)

    async def _complete(self, question: Question) -> bytes:
        """Post the chat. If the server refuses an option, post it with none, from then on if that works."""
        if not self._takes_options:
            return await self._post(question)
        try:
            return await self._post(
                question,
                response_format=question.response_format(),
                temperature=0,
                max_completion_tokens=_MAX_TOKENS,
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError):
            body = await self._post(question)
            self._takes_options = False
            return body

    async def _post(self, question: Question, **options: Any) -> bytes:
        """Give the body of the server's reply, or nothing if it is far too long for an answer."""
        create, body = self._client.chat.completions.with_streaming_response.create, bytearray()
        async with create(model=self._settings.model, messages=question.messages(), **options) as reply:
            async for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > _MAX_REPLY_BYTES:
                    return b""
        return bytes(body)

    async def _prepare(self, request: httpx2.Request) -> None:
        self._before_call()
        for name in set(request.headers).difference(_HEADERS_SENT):
            del request.headers[name]
        if key := self._settings.key:
            request.headers["authorization"] = f"Bearer {key}"

    def _log_once(self, error: openai.APIStatusError) -> None:
        """Give the operator the server's own words for each status, but for those that may quote a key."""
        if (status := error.status_code) not in self._logged:
            self._logged.add(status)
            words = "Check MEME_MODELS_OPINION_KEY." if status in (401, 403) else error.response.text
            say(f"The second opinion's server answered {status}. {self._without_key(words)[:200]}")

    def _without_key(self, text: str) -> str:
        """Take the key out of a server's text. A short one, such as 0, is a dummy that answers hold."""
        key = self._settings.key or ""
        return text.replace(key, "[the key]") if len(key) >= _MIN_SECRET_LENGTH else text
