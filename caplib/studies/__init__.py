"""The studies, one to a file. Each owns its sizes, its experiments and its questions."""

from caplib.studies import arabic, fine_tuning, flickr8k, modern, own, people, thesis
from caplib.studies.reading import read_study
from caplib.studies.study import Study, Tuning

__all__ = ["STUDIES", "Study", "Tuning", "read_study"]

#: By the name that `caplib reproduce` and a lesson's metadata give.
STUDIES = {
    "people": people.STUDY,
    "thesis": thesis.STUDY,
    "follow-ups": thesis.FOLLOW_UPS,
    "arabic": arabic.STUDY,
    "flickr8k": flickr8k.STUDY,
    "ladder": modern.STUDY,
    "fine-tuning": fine_tuning.STUDY,
    "own": own.STUDY,
}
