"""From a caption to its words, for training and for scoring alike."""

from caplib.text.languages import language

__all__ = ["clean"]


def clean(caption: str, cleaning: str = "standard", lang: str = "en") -> list[str]:
    """A caption's words, as they are scored. `lang` is any ISO 639-1 code.

    "standard" keeps every word: Penn Treebank tokens in English, and folded words in other languages. In a script
    without spaces, each character is a word. "thesis" is the cleaning of the people study, for English. "unfolded"
    leaves Arabic letters as they were written.

    >>> clean("A man's dog isn't here.")
    ['a', 'man', "'s", 'dog', 'is', "n't", 'here']
    >>> clean("¿Un niño en la «Straße»?", lang="es")
    ['un', 'niño', 'en', 'la', 'strasse']
    >>> clean("两只 狗。", lang="zh")
    ['两', '只', '狗']
    """
    rules = language(lang)
    if not rules.spaced:
        caption = "".join(caption.split())
    words = readable(caption, cleaning, lang)
    return rules.folded(words) if rules.cleaning(cleaning).folds else words


def readable(caption: str, cleaning: str, lang: str) -> list[str]:
    """The words that a model learns to write. They keep their spelling, and `Vocabulary` folds them for look-up."""
    rules = language(lang)
    return (rules.cleaning(cleaning).split or rules.split)(caption)
