"""Conversations with a chat model. Only the assistant writes captions, and the user's turns may name the photo."""

import re
from collections.abc import Iterator
from typing import Any

from caplib.data.own.fields import is_embedded_photo, is_photo_file

_ROLE_KEYS = ("role", "from", "speaker")
_CONTENT_KEYS = ("content", "value", "parts", "text", "message")
_ASSISTANTS = ("assistant", "gpt", "model", "bot", "chatbot", "ai", "chatgpt")
_USERS = ("user", "human")
_OTHERS = ("system", "developer", "tool", "function", "function_call", "observation")
_REASONING = re.compile("think|thought|reasoning|analysis|tool")
_PHOTO_TAG = re.compile("<img>([^<>]+)</img>")
_DEEPEST = 8

Turn = tuple[str, Any]  # who speaks, and the content


def turns_in(value: Any, depth: int = 0) -> list[Turn]:
    """The turns of a conversation, however deep in a request or a response they lie."""
    if depth > _DEEPEST or not isinstance(value, list | dict):
        return []
    if isinstance(value, dict) and (turns := _own_turns(value)):
        return turns
    inner = value.values() if isinstance(value, dict) else value
    return [turn for item in inner for turn in turns_in(item, depth + 1)]


def without_turns(value: Any, depth: int = 0) -> Any:
    """All that `turns_in` does not take, such as an id beside the conversation."""
    if depth > _DEEPEST or not isinstance(value, list | dict):
        return value
    if isinstance(value, list):
        return [without_turns(item, depth + 1) for item in value]
    if _own_turns(value):
        return None
    return {key: without_turns(item, depth + 1) for key, item in value.items()}


def answers_in(turns: list[Turn]) -> list[str]:
    """What the assistant said in each of its turns, without its reasoning."""
    answers = ("\n".join(_texts(content)) for role, content in turns if role in _ASSISTANTS)
    return [answer for answer in answers if answer.strip()]


def photos_in(turns: list[Turn]) -> list[str]:
    """The photos that the user showed."""
    photos = (photo for role, content in turns if role in _USERS for photo in _photos(content))
    return list(dict.fromkeys(photos))


def other_speakers(name: str, values: set[str]) -> set[str]:
    """All but the assistant, if this field says who speaks in a table with a row for each turn."""
    if name.lower() in _ROLE_KEYS and values.intersection(_ASSISTANTS):
        return values.intersection(_USERS + _OTHERS)
    return set()


def _own_turns(entry: dict[Any, Any]) -> list[Turn]:
    """An entry is one turn, a pair such as {"user": ..., "assistant": ...}, or a list of roles beside one of texts."""
    if "assistant" in entry and any(user in entry for user in _USERS):
        return [(role, entry[role]) for role in (*_USERS, "assistant") if role in entry]
    role = next((entry[key] for key in _ROLE_KEYS if key in entry), None)
    if role is None or not any(key in entry for key in _CONTENT_KEYS):
        return []
    content = next((entry[key] for key in _CONTENT_KEYS if entry.get(key) is not None), None)
    if isinstance(role, list) and isinstance(content, list):
        turns = [(each, said) for each, said in zip(role, content, strict=False)]
    elif is_reasoning(entry):
        turns = [(role, None)]
    else:
        turns = [(role, [content, {"images": entry.get("images")}])]
    turns = [(str(each).lower().strip("<|>"), said) for each, said in turns]
    return [turn for turn in turns if turn[0] in (*_ASSISTANTS, *_USERS, *_OTHERS)]


def is_reasoning(part: dict[Any, Any]) -> bool:
    return part.get("thought") is True or bool(_REASONING.search(f"{part.get('type')} {part.get('channel')}"))


def _texts(content: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list) and depth < _DEEPEST:
        for part in content:
            yield from _texts(part, depth + 1)
    elif isinstance(content, dict) and depth < _DEEPEST and not is_reasoning(content):
        yield from _texts(next((content[key] for key in _CONTENT_KEYS if content.get(key)), None), depth + 1)


def _photos(content: Any, key: str = "text", depth: int = 0) -> Iterator[str]:
    if isinstance(content, str) and key in _CONTENT_KEYS:
        yield from _PHOTO_TAG.findall(content)
    elif isinstance(content, str):
        if is_photo_file(content) or is_embedded_photo(content) or (content and key in ("image", "url", "image_url")):
            yield content
    elif isinstance(content, list) and depth < _DEEPEST:
        for part in content:
            yield from _photos(part, key, depth + 1)
    elif isinstance(content, dict) and depth < _DEEPEST:
        for name, part in content.items():
            yield from _photos(part, name, depth + 1)
