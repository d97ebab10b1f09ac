"""A model that caplib trains, as a system."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.config import CustomConfig, LanguageConfig, MergeConfig, SearchConfig
from caplib.config.sharing import shareable
from caplib.data import Example
from caplib.data.corpora import OWN
from caplib.data.demo.layouts import are_drawn
from caplib.data.examples import ImageId, photos_of
from caplib.data.own.sidecars import SIDECARS
from caplib.encoders.loading import folder_of
from caplib.encoders.specs import View, encoder_spec
from caplib.errors import DivergedError
from caplib.evaluation import meteor
from caplib.folders.outputs import Outputs
from caplib.images import SIDE, find_files, photo_size
from caplib.systems.plan import MODEL_BYTES, Job
from caplib.systems.system import CaptionSystem, Provenance, TestData
from caplib.systems.trained.features import features_of
from caplib.systems.trained.fitting import fit_recipe, trained_model, training_history
from caplib.systems.trained.recipe import Recipe
from caplib.systems.trained.saved import is_trained
from caplib.training.objectives import STEPS_TO_REPAY_XLA
from caplib.versions.library import Code, code_of

_BLOCK_BYTES = 30e6  # in a saved model, for a trained block of an encoder of the usual width


@dataclass(frozen=True)
class TrainedModel(CaptionSystem):
    """One experiment with one seed. Its logs go to `outputs`."""

    recipe: Recipe
    outputs: Outputs

    def __post_init__(self) -> None:
        vars(self).update(seed=self.recipe.seed, cleaning=self.recipe.experiment.text.cleaning)

    @property
    def test(self) -> TestData:
        """Its corpus's own test set."""
        return TestData.of(self.recipe.corpus)

    def key(self, test: TestData) -> str:
        return store.fingerprint(self.recipe.fingerprint, self.recipe.experiment.search, test.photos)

    def code(self) -> dict[str, Code]:
        code = {"train": self.recipe.code, "search": code_of("search")}
        return code | {"fine-tune": code_of("train")} if self.recipe.experiment.fine_tuned else code

    def provenance(self) -> Provenance:
        fit_recipe(self.recipe, self.outputs)
        manifest = store.read_manifest(self.recipe.folder / store.MANIFEST)
        code = {"train": manifest.get("code"), "search": code_of("search")}
        if self.recipe.experiment.fine_tuned:
            code["fine-tune"] = store.cached_manifest(folder_of(self.recipe.encoder_key) / store.MANIFEST).get("code")
        return Provenance(code, manifest["training"])

    def history(self) -> pd.DataFrame:
        return training_history(self.recipe, self.outputs)

    def captions(self, test: TestData) -> dict[ImageId, str]:
        references = [caption for example in test.examples for caption in example.captions]
        meteor.start(test.corpus.lang, [*self.recipe.vocabulary.words, *references])  # Java starts during the search
        return self.captions_by_search(test.examples, [self.recipe.experiment.search])[0]

    def captions_by_search(
        self, examples: Sequence[Example], searches: Sequence[SearchConfig]
    ) -> list[dict[ImageId, str]]:
        """Its caption of each photo, for each search. They are kept in the model's folder."""
        recipe, outputs = self.recipe, self.outputs
        fit_recipe(recipe, outputs)
        photos, captioner, found = photos_of(examples), None, []
        digests, code = [store.digest(photo) for photo in photos], code_of("search")
        for search in searches:
            file = recipe.folder / "captions" / f"{store.fingerprint(search, digests, code)}.json"
            if (captions := store.cached_json(file)) is None:
                captioner = captioner or trained_model(recipe, outputs)
                features = features_of(recipe.experiment, photos, recipe.data, outputs)
                captions = captioner.caption_features(features, search)
                store.write_json(file, captions)
            found.append({example.id: caption for example, caption in zip(examples, captions, strict=True)})
        return found

    def least_validation_loss(self) -> float:
        """That a model diverged is remembered, so that it is not trained again each time a choice is asked for."""
        note = self.recipe.folder / ".diverged.json"
        if message := store.cached_manifest(note).get("message"):
            raise DivergedError(message)
        try:
            return float(self.history()["val_loss"].min())
        except DivergedError as error:
            store.write_manifest(note, message=str(error))
            raise

    def fingerprint(self, test: TestData, inputs: object) -> str:
        """Of the experiment's settings, the test photos with their references, and `inputs`."""
        photos = [(e.id, store.digest(e.photo), e.captions, sorted(e.objects or ())) for e in test.examples]
        return store.fingerprint((inputs, shareable(self.recipe.experiment)), photos)

    def describe(self, test: TestData) -> dict[str, Any]:
        recipe, experiment = self.recipe, self.recipe.experiment
        files = dict.fromkeys([*recipe.corpus.files, *test.files])
        is_published_data = experiment.corpus != OWN and not are_drawn(test.examples)
        spec, settings = encoder_spec(experiment.encoder), shareable(experiment)
        metadata = {
            "title": experiment.title or experiment.name,
            "fingerprint": self.fingerprint(test, recipe.inputs),
            "seed": recipe.seed,
            "settings": settings,
            "decoder_kind": experiment.decoder.kind,
            "encoder_commit": getattr(spec.source, "commit", None),
            "started_from": recipe.started_from,
            "captions_files": [_described(file, recipe.data.path) for file in files],
            "reduced_photos": is_published_data and photo_size(test.examples[0].photo) == (SIDE, SIDE),
        }
        if experiment.corpus == OWN:
            metadata["profile"] = OWN
        if experiment.fine_tuned:  # for the report, which may be built where the encoder is not
            metadata["tuned_part"] = spec.architecture.tuning
        return metadata

    def jobs(self, test: TestData) -> list[Job]:
        """Training, unless that is done. Its photos are encoded together with those of the study's other models."""
        recipe, experiment = self.recipe, self.recipe.experiment
        if is_trained(recipe, self.outputs):
            return []
        captions = sum(map(len, recipe.training_captions))
        steps = experiment.training.epochs * -(-captions // experiment.training.batch_size)
        # Another process has none of the user's own code.
        has_users_code = isinstance(experiment.decoder, CustomConfig) or bool(experiment.losses)
        portable = isinstance(experiment.encoder, str) and not has_users_code
        trains_encoder = experiment.training.encoder_layers > 0
        job = Job(
            "train",
            recipe.fingerprint,
            partial(_train, replace(recipe), self.outputs),
            operations=partial(_training_operations, recipe),
            disk=MODEL_BYTES + experiment.training.encoder_layers * _BLOCK_BYTES,
            process=recipe.inputs if portable and steps >= STEPS_TO_REPAY_XLA else "",
            one_core=type(experiment.decoder) is MergeConfig and not (recipe.previous or trains_encoder),
        )
        return [job]


def _train(recipe: Recipe, outputs: Outputs) -> None:
    """A model that diverges stops nothing here. Whoever needs it learns of that from the note in its folder."""
    try:
        TrainedModel(recipe, outputs).least_validation_loss()
    except DivergedError:
        return


def _training_operations(recipe: Recipe) -> float:
    """Six for each weight that a token or a region passes through."""
    experiment, decoder = recipe.experiment, recipe.experiment.decoder
    captions = [caption for some in recipe.training_captions for caption in some]
    tokens = sum(len(recipe.words(caption)) + 2 for caption in captions)
    epochs = experiment.training.epochs + 3 * experiment.self_critical.epochs  # the latter also sample their captions
    network, view = encoder_spec(experiment.encoder).architecture, View.of(experiment)
    share_trained = view.trained_blocks / max(1, len(network.block_inputs))
    in_encoder = 3 * epochs * len(recipe.corpus.train) * share_trained * network.operations
    if isinstance(decoder, LanguageConfig):  # four, since frozen weights get no gradients
        prompts = len(recipe.corpus.train) * (decoder.side**2 + 20)
        return in_encoder + 4 * epochs * (tokens + prompts) * decoder.language_model.sizes.weights
    width = getattr(decoder, "width", 256)
    for_token = 10 * getattr(decoder, "layers", 2) * width**2 + len(recipe.vocabulary) * width
    share_of_regions = 1 - getattr(decoder, "region_dropout", 0)
    for_photo = share_of_regions * (replace(view, trained_blocks=0).values * width + decoder.side**2 * 4 * width**2)
    return in_encoder + 6 * epochs * (tokens * for_token + len(captions) * for_photo)


def _described(file: Path, data: Path) -> dict[str, str]:
    """A captions file's name, with its place in the data folder if it lies there, and a digest of its bytes."""
    name = file.relative_to(data).as_posix() if file.is_relative_to(data) else file.resolve().name
    if file.is_dir():  # a text file beside each photo
        return {"name": name, "digest": store.fingerprint([store.digest(each) for each in find_files(file, SIDECARS)])}
    return {"name": name, "digest": store.digest(file)}
