"""What chat models and tokenizers put around an answer: reasoning, role markers, a prompt, Markdown and tokens."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile

import regex

from caplib.data.own.annotation import Reading, counted
from caplib.data.own.cells import items_in
from caplib.data.own.fields import is_instruction
from caplib.errors import InputWarning

_MAY_BE_WRAPPED = re.compile(r"[<>\[*_`#:\n◁\\!•]|seq|assistant|model")  # in lower case; spares most captions the rest

_THINK = r"(?:\w+:)?(?:think|thinking|thoughts?|reasoning|reason|analysis|scratchpad|reflection)"
_REASONING_TAG = re.compile(
    rf"(?P<open><{_THINK}>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel\|?>(?:analysis|thought)"
    r"|<unused94>|\AThinking\.\.\.\n)"
    rf"|(?P<close></{_THINK}>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    r"|<\|channel\|>final(?=<)|assistantfinal|<unused95>|\.\.\.done thinking\.)",
    re.IGNORECASE,
)
_ANSWER_TAG = re.compile(r"<(answer|final_answer|conclusion|output|response)>", re.IGNORECASE)
_BOXED = re.compile(r"\\boxed\{(?:\\text\{)?([^{}]*)\}")

_TURN_TOKEN = r"<(?:\|start\||[^<>\s]{0,20}(?:turn|im_|header|role)[^<>\s]{0,20})>"
_PLAIN_MARKER = r"(?:^|(?<=[.?!>。]))[ \t]*(?:#+ ?|\*\*)?"  # it starts a line or a sentence
_ASSISTANT = (
    rf"{_TURN_TOKEN}(?:assistant|model)\b|<[|｜]?(?:assistant|chatbot_token)[|｜]?>:?|\[/INST\]"
    rf"|{_PLAIN_MARKER}assistant ?:(?:\*\*)?|^#+ ?response:|^assistant[ \t]*\n|\A\s*model\n"
    r"|(?-i:\bASSISTANT:|\A(?:AI|GPT):)"
)
_USER = (
    rf"{_TURN_TOKEN}(?:user|system)\b|<[|｜]?(?:user|system|user_token)[|｜]?>|\[INST\]"
    rf"|{_PLAIN_MARKER}(?:user|human) ?:|^#+ ?instruction:|^user[ \t]*\n"
)
_FLAGS = re.IGNORECASE | re.MULTILINE
_ASSISTANT_MARKER, _USER_MARKER = re.compile(_ASSISTANT, _FLAGS), re.compile(_USER, _FLAGS)
# After a prompt that opens the text, a marker may stand anywhere: decoding often drops the tokens around it.
_OPENING_PROMPT = re.compile(r"(?:<[^<>]*>|[\s#*])*(?:(?i:user|human|system) ?[:\n]|(?:user|system) [A-Z<])")
_REPLY_MARKER = re.compile(
    rf"{_ASSISTANT}|\b(?:assistant|gpt|ai) ?:|assistant\n|^model\n|(?<=[.?!]) (?-i:assistant|model) ", _FLAGS
)
_QUESTION_AND_ANSWER = re.compile(r"\s*(?:question|q):.*?\b(?:answer|a):", re.IGNORECASE | re.DOTALL)

_FENCE = re.compile(r"```(?:[\w-]*[ \t]*\n|json)?(.*?)(?:```|\Z)", re.DOTALL)
_ESCAPED = re.compile(r"\\([*_])|\\n(?![a-z])")
_BOLD = re.compile(r"(?<![\w*])\*\*+|\*\*+(?![\w*])")
_INLINE_MARKDOWN = (
    re.compile(r"(?<![\w*])\*(?=[^\s*])([^*\n]{1,1000})(?<=\S)\*(?![\w*])"),
    re.compile(r"(?<!\w)_{1,2}(?=[^\s_])([^_\n]{1,1000})(?<=\S)_{1,2}(?!\w)"),
    re.compile(r"(?<![\w`])`(?=[^\s`])([^`\n]{1,1000})`(?![\w`])"),
    re.compile(r"!?\[([^\[\]\n]{1,1000})\]\([^()\s]*[./][^()\s]*\)"),
)
LIST_ITEM = r"[ \t]*(?:[-*+•]|\d{1,2}[.)])[ \t]+"
_LINE_MARKDOWN = re.compile(rf"^(?:[ \t]*(?:#+|>)[ \t]+|{LIST_ITEM}|[ \t]*[-*_=]{{3,}}[ \t]*$)", re.MULTILINE)
_ONE_LINE_MARKDOWN = re.compile(r"\A(?:##+|[*•]|(?:[#>]|1\.)(?= [A-Z*\"])) ")  # "# 5" may be a player's number

_LABEL = (
    r"(?:(?:image|photo|short|brief|detailed|final|suggested) )*(?:caption|description|answer|response|alt[ -]text)"
)
_PREAMBLE = re.compile(
    r"\A\s*(?:(?:sure|certainly|of course|okay|absolutely)(?:!|[,.](?=\s+here))\s+)?(?:here(?: it is| you go"
    r"|(?:['’]s| is| are)\b[^:\n]{0,150}(?:caption|description|sentence|alt[ -]text)[^:\n]{0,150}):\s*)?"
    rf"(?:{_LABEL}[ \t]*[:\n])?",
    re.IGNORECASE,
)
_CLOSING_OFFER = re.compile(
    r"\n(?:\(?word count|let me know|would you like|do you want|i hope this|feel free)\b.*\s*\Z", re.I
)
_EMOJI = regex.compile(r"[[\p{Extended_Pictographic}--[©®™]]\p{Emoji_Modifier}][\ufe0f\u200d]*", regex.V1)
_UP_TO_A_BREAK = re.compile(r".*(?:[.?!:]\s|[\n。？：])", re.DOTALL)
_ABOUT_THE_TASK = re.compile(r"caption|answer|d[eé]s?cri|bes(?:ch|k)r|опиш|描述|説明|설명", re.IGNORECASE)

# The special tokens for start, end, padding and photos that tokenizers and tutorials leave in captions.
_TOKEN_NAMES = (
    r"start|end|stop|begin|[sbe]o[sc]|pad|null|cls|sep|(?:start|end|begin)[_-]?(?:of)?[_-]?(?:seq|sentence|text)"
)
_OF_VISION_MODELS = (
    r"image|img|caption|grounding|phrase|object|ref|(?:loc|seg|unused)\d+|[a-z][a-z\d]*(?:[_-][a-z\d]+)*_[a-z\d]+"
)
_SPECIAL_TOKEN = re.compile(
    r"<img>[^<>]*</img>|<box>[^<>]*</box>|<global-img>"
    rf"|</?(?:s|{_TOKEN_NAMES}|{_OF_VISION_MODELS})>|<[|｜][\w▁/.:-]+[|｜]?>|<\w+\|>"
    r"|\[(?:[sbe]os|pad|cls|sep|start|end|img(?:_break|_end)?)\]|\b(?:start|end)_?(?:of)?_?seq\b",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(r"<unk(?:nown)?>|\[unk\]", re.IGNORECASE)
_BARE_PAIR = re.compile(r"(?:start|sos|bos)\s+(.*)\s(?:end|eos)", re.IGNORECASE)


def unwrap(caption: str, *, keep_unknown: bool = False) -> tuple[str, list[str]]:
    """The answer alone, and what was removed. A result keeps its `<unk>`, which stands for a word that it got wrong.

    >>> unwrap("<think>It is a dog.</think> **A dog runs.**")
    ('A dog runs.', ['reasoning', 'Markdown'])
    """
    caption = caption.strip()
    if not _MAY_BE_WRAPPED.search(caption.casefold()) and not caption.startswith("1. "):
        return caption, []
    steps: list[tuple[str, Callable[[str], str]]] = [
        ("reasoning", _without_reasoning),
        ("role markers and prompts", _last_answer),
        ("answer tags", _inside_answer_tags),
        ("special tokens", _without_special_tokens),
        ("special tokens", str if keep_unknown else _without_unknown_tokens),
        ("Markdown", _without_markdown),
        ("remarks around the caption", _without_remarks),
    ]
    removed = []
    for kind, step in steps:
        if (shorter := step(caption).strip()) != caption:
            caption = shorter
            removed.append(kind)
    if set(removed) - {"special tokens"} and _EMOJI.search(caption):  # people's own captions keep theirs
        caption = _EMOJI.sub(" ", caption)
        removed.append("emoji")
    return caption, list(dict.fromkeys(removed))


def unwrap_all(reading: Reading, source: object, *, results: bool) -> Reading:
    """Each caption unwrapped and on one line, with a note on what was removed."""
    captions, removed = [], dict[int, list[str]]()
    for place, each in enumerate(reading.annotations):
        caption, kinds = unwrap(each.caption, keep_unknown=results)
        captions.append(caption)
        if kinds:
            removed[place] = kinds
    prompts = [reading.prompts.get(each.number, "") for each in reading.annotations]
    for kind, step in (
        ("an echoed prompt", lambda: _without_echoes(captions, prompts)),
        ("special tokens", lambda: _without_enclosing_words(captions)),
    ):
        for place, shorter in enumerate(step()):
            if shorter != captions[place]:
                captions[place] = shorter
                removed.setdefault(place, []).append(kind)
    if removed:
        counts = Counter(kind for kinds in removed.values() for kind in dict.fromkeys(kinds))
        listed = ", ".join(f"{kind} from {counted(count, 'caption')}" for kind, count in counts.items())
        note = f"{source}, {reading.annotations[min(removed)].place}: removed {listed}."
        warnings.warn(note, InputWarning, stacklevel=1)
    annotations = []
    for each, caption in zip(reading.annotations, captions, strict=True):
        line = " ".join(caption.split())
        annotations.append(each if line == each.caption else replace(each, caption=line))
    return replace(reading, annotations=annotations)


def _without_reasoning(text: str) -> str:
    """The opening tag may have been part of the prompt, and a model that ran out of tokens wrote no closing one."""
    kept, start, inside = list[str](), 0, False
    for tag in _REASONING_TAG.finditer(text):
        if tag["open"] and not inside:
            kept.append(text[start : tag.start()])
        elif tag["close"] and not inside:
            kept.clear()
        start, inside = tag.end(), bool(tag["open"])
    return "\n".join(kept if inside else [*kept, text[start:]])


def _inside_answer_tags(text: str) -> str:
    if tags := list(_ANSWER_TAG.finditer(text)):
        return re.split(f"</{tags[-1][1]}>", text[tags[-1].end() :], flags=re.IGNORECASE)[0]
    return boxed[-1] if (boxed := _BOXED.findall(text)) else text


def _last_answer(text: str) -> str:
    """The assistant's last turn or, where a model answered and then invented further turns, its first words."""
    if question := _QUESTION_AND_ANSWER.match(text):
        return text[question.end() :]
    opens_with_prompt = bool(_OPENING_PROMPT.match(text))
    before, *turns = (_REPLY_MARKER if opens_with_prompt else _ASSISTANT_MARKER).split(text)
    opening, *prompts = _USER_MARKER.split(before)
    is_system_prompt = opens_with_prompt or re.search(r"\b(?:assistant|you|instruction)\b", opening, re.IGNORECASE)
    if prompts and not is_system_prompt and _without_special_tokens(opening).strip():
        return opening
    if not turns:
        return text
    answers = [_USER_MARKER.split(turn)[0] for turn in turns]
    if not (prompts or is_system_prompt or is_instruction(before)):  # it answered, and then began another turn
        answers.insert(0, before)
    return next((answer for answer in reversed(answers) if _without_special_tokens(answer).strip()), "")


def _without_markdown(text: str) -> str:
    if fenced := _FENCE.search(text):
        text = fenced[1].strip() or text[: fenced.start()]
    if text.startswith(("{", "[")) and len(items := items_in(text)) == 1 and isinstance(items[0], str):
        text = items[0]
    text = (_LINE_MARKDOWN if "\n" in text else _ONE_LINE_MARKDOWN).sub("", text)
    text = _BOLD.sub("", _ESCAPED.sub(lambda found: found[1] or " ", text))
    for pattern in _INLINE_MARKDOWN:
        text = pattern.sub(r"\1", text)
    return text


def _without_remarks(text: str) -> str:
    """Such as "Here is a caption:" before the answer, and "Let me know if ..." after it."""
    return _CLOSING_OFFER.sub("", _PREAMBLE.sub("", text))


def _common_start(texts: Sequence[str]) -> str:
    """The first and the last text in alphabetical order differ no later than any other two."""
    pairs = zip(min(texts), max(texts), strict=False)
    return "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _without_echoes(captions: Sequence[str], prompts: Sequence[str]) -> list[str]:
    """A caption may begin with its row's prompt, or with an instruction that begins every caption of the file."""
    different = list({caption for caption in captions if caption})
    shared = _UP_TO_A_BREAK.match(_common_start(different)) if len(different) > 1 else None
    if shared and (is_instruction(shared[0]) or _ABOUT_THE_TASK.search(shared[0])):
        return [caption.removeprefix(shared[0]) for caption in captions]
    shorter = list(captions)
    for place, prompt in enumerate(prompts):
        if asked := _without_special_tokens(prompt).split() if prompt else []:
            said = captions[place].split()
            if said[: len(asked)] == asked:
                shorter[place] = " ".join(said[len(asked) :])
    return shorter


def _without_special_tokens(caption: str) -> str:
    return _SPECIAL_TOKEN.sub(" ", caption)


def _without_unknown_tokens(caption: str) -> str:
    return _UNKNOWN.sub(" ", caption)


def _without_enclosing_words(captions: Sequence[str]) -> Sequence[str]:
    """Plain words such as "start" and "end" are special tokens only where they enclose every caption."""
    if len(captions) > 1 and all(_BARE_PAIR.fullmatch(caption) for caption in captions if caption):
        return [_BARE_PAIR.sub(r"\1", caption) for caption in captions]
    return captions
