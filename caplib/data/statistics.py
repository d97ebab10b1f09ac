"""The figures about a corpus that the report needs. They hold counts and single words, never a caption."""

from collections import Counter
from pathlib import Path
from typing import Any

from caplib.config import TextConfig
from caplib.data.examples import Corpus, person_share
from caplib.text import Vocabulary, clean
from caplib.vectors.glove import vectors_file, word_vectors

__all__: list[str] = []


def describe_corpus(corpus: Corpus, text: TextConfig, data: Path) -> dict[str, Any]:
    captions = [clean(caption, text.cleaning) for example in corpus.train for caption in example.captions]
    counts = Counter(word for caption in captions for word in caption)
    vocabulary = Vocabulary.fit(captions, text.min_count)
    file = vectors_file(data, text.vectors)
    return {
        "splits": {
            name: {
                "photos": len(examples),
                "captions": sum(len(example.captions) for example in examples),
                "people": None if examples[0].objects is None else person_share(examples),
            }
            for name, examples in corpus.splits.items()
        },
        "cleaning": text.cleaning,
        "min_count": text.min_count,
        "distinct_words": len(counts),
        "vocabulary": len(vocabulary.words),
        "text_covered": sum(counts[word] for word in vocabulary.words) / counts.total(),
        "vectors": file.name,
        "vector_coverage": word_vectors(file, vocabulary).coverage,
        "captions_by_length": {str(n): count for n, count in sorted(Counter(map(len, captions)).items())},
        "words_by_count": {str(n): count for n, count in sorted(Counter(counts.values()).items(), reverse=True)},
        "commonest": {word: counts[word] for word in vocabulary.words[:15]},
    }
