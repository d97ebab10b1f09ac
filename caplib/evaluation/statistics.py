"""The figures about a corpus that the report needs. They hold counts and single words, never a caption."""

from collections import Counter
from pathlib import Path
from typing import Any

from caplib.config import Experiment
from caplib.data.examples import Corpus, person_share
from caplib.text import Vocabulary
from caplib.text.cleaning import readable
from caplib.vectors import word_vectors
from caplib.vectors.sources import source_of

__all__ = ["describe_corpus"]


def describe_corpus(corpus: Corpus, experiment: Experiment, data: str | Path) -> dict[str, Any]:
    """The sizes of a corpus's sets, and its training words under the experiment's cleaning. `data` holds the vectors.

    >>> from caplib.config import TextConfig
    >>> from caplib.data import Example
    >>> from caplib.data.samples import sample_photos
    >>> files = list(sample_photos().values())[:3]
    >>> sets = [(Example(n, file, ("A dog runs.", "A dog sits.")),) for n, file in enumerate(files)]
    >>> experiment = Experiment(text=TextConfig(cleaning="standard", min_count=2, vectors="learned"))
    >>> facts = describe_corpus(Corpus(*sets), experiment, Path("data"))
    >>> facts["distinct_words"], facts["commonest"]
    (4, {'a': 2, 'dog': 2})
    """
    data = Path(data).expanduser()
    text = experiment.text
    captions = [
        readable(caption, text.cleaning, corpus.lang) for example in corpus.train for caption in example.captions
    ]
    vocabulary = Vocabulary.fit(captions, text.min_count, corpus.lang)
    fold = vocabulary.language.fold
    counts = Counter(fold(word) for caption in captions for word in caption)
    source = source_of(experiment, data)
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
        "text_covered": sum(counts[fold(word)] for word in vocabulary.words) / counts.total(),
        "vectors": source.name,
        "vector_coverage": word_vectors(source, vocabulary).coverage,
        "captions_by_length": {str(n): count for n, count in sorted(Counter(map(len, captions)).items())},
        "words_by_count": {str(n): count for n, count in sorted(Counter(counts.values()).items(), reverse=True)},
        "commonest": {word: counts[fold(word)] for word in vocabulary.words[:15]},
    }
