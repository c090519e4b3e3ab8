# The first part of `default`: all the captions and text that exist. docs/models.md says how to get them.
output: runs/base
save_half: true
data:
  int8: 1
  mix:
    flickr8k: {root: flickr8k, weight: 0.5}
    coco-extra: {root: wide/coco-extra}
    scenery: {root: clean/scenery.jsonl, images: wide/scenery/train, weight: 2}
    drawn: {root: clean/drawn, weight: 2}
    nocaps: {root: clean/text/nocaps.txt, kind: text, weight: 0.5}
    imagenet: {root: clean/text/imagenet.txt, kind: text}
    vizwiz: {root: clean/text/vizwiz.txt, kind: text}
    rooms: {root: clean/text/rooms.txt, kind: text, weight: 0.3}
    conceptual: {root: clean/text/conceptual.txt, kind: text}
    coco-text: {root: clean/text/coco.txt, kind: text, limit: 40000, weight: 0.25}
    table: {root: clean/text/table.txt, kind: text, weight: 0.6}
vocabulary: {min_count: 7, embeddings: sentence-transformers/all-MiniLM-L6-v2}
encoder: {name: resnet50_clip.openai, exact_convolutions: 3}
decoder: {dropout: 0.15, feature_dropout: 0.1, grid_dropout: 0.2, readout: true, word_in_query: true}
retrieval: {count: 12}
guidance: {repetition: 3, articles: 4, matcher: 1.5, gender: 0.85, age: 0.7}
stages:
  - name: cross-entropy
    epochs: 2
    batch_size: 96
    rate: 2e-3
    schedule: cosine
    warmup: 0.04
    weight_decay: 0.1
    label_smoothing: 0.1
    word_loss: 0.3
    average: 0.995
    select_by: last
