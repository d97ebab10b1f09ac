"""Each study's first experiment at the three sizes: demo, mini and full."""

from dataclasses import replace

from caplib.config import (
    DINO,
    AttentionConfig,
    Experiment,
    FinetuneConfig,
    SelfCriticalConfig,
    SplitConfig,
    TasksConfig,
    TextConfig,
    TrainingConfig,
    TransformerConfig,
    VectorsConfig,
)

# A profile is Model 1 at one of three sizes. Every other experiment is a change to it.
PROFILES = {
    "demo": Experiment(
        encoder="resnet18",
        split=SplitConfig(train=220, validation=30, test=60),
        finetune=FinetuneConfig(width=1024, epochs=3, batch_size=16, learning_rate=1e-2),
        text=TextConfig(vectors="demo-word2vec"),
        training=TrainingConfig(epochs=15, learning_rate=4e-3),
    ),
    "mini": Experiment(
        encoder="resnet50",
        split=SplitConfig(train=2000, validation=250, test=750),
        finetune=FinetuneConfig(width=1024, epochs=5),
        text=TextConfig(vectors="glove.6B.50d"),
        training=TrainingConfig(patience=5),
    ),
    "full": Experiment(),
}

# `mini` stays small however much has been fetched: the COCO photos that join Flickr8k's, and the training and test
# pictures of each class in a classifier's task.
MINI_COCO_PHOTOS = 3500
MINI_CLASS_SIZES = {"people": (300, 60), "objects": (24, 6), "actions": (60, 15)}

_ARABIC = Experiment(
    corpus="combined-arabic",
    encoder="resnet50",
    text=TextConfig(cleaning="standard", vectors="learned"),
    decoder=AttentionConfig(),
    training=TrainingConfig(epochs=80),
)
# The Arabic study's baseline, at the same three sizes.
ARABIC_PROFILES = {
    "demo": replace(
        _ARABIC,
        corpus="flickr8k-arabic",
        encoder="resnet18",
        vectors=VectorsConfig(width=32, bert=""),
        decoder=AttentionConfig(side=4, filters=32, width=64, attention_width=32),
        tasks=TasksConfig(epochs=6),
        training=TrainingConfig(epochs=6, learning_rate=7e-3, anneal=True, warmup=0.2),
    ),
    "mini": replace(
        _ARABIC,
        corpus="flickr8k-arabic",
        vectors=VectorsConfig(width=100),
        decoder=AttentionConfig(side=4, width=256, attention_width=128, photo_dropout=0.3),
        tasks=TasksConfig(epochs=10),
        training=TrainingConfig(epochs=4, batch_size=64, anneal=True),
    ),
    "full": _ARABIC,
}

_TRANSFORMER = TransformerConfig(side=8, region_dropout=0.7)
_MODERN = Experiment(
    corpus="flickr8k-coco",
    encoder=DINO,
    text=TextConfig(cleaning="standard", vectors="learned"),
    vectors=VectorsConfig(width=256),
    decoder=_TRANSFORMER,
    training=TrainingConfig(
        epochs=12,
        batch_size=64,
        learning_rate=1.5e-3,
        anneal=True,
        warmup=0.1,
        weight_decay=0.1,
        label_smoothing=0.1,
        mirror=True,
    ),
    self_critical=SelfCriticalConfig(epochs=3, learning_rate=1e-4, anneal=True, max_words=16),
)
# The top of the ladder. `full` differs from `mini` in its data alone.
MODERN_PROFILES = {
    "demo": replace(
        _MODERN,
        vectors=VectorsConfig(width=64),
        decoder=replace(_TRANSFORMER, layers=1, width=64, inner_width=128),
        training=replace(_MODERN.training, epochs=6, batch_size=32, learning_rate=6e-3, mirror=False),
        self_critical=SelfCriticalConfig(epochs=2, learning_rate=3e-4),
    ),
    "mini": _MODERN,
    "full": _MODERN,
}
