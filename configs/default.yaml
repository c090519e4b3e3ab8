# The bundled `default`: the model of `general` learns that a lone object needn't be on white, and is rewarded again.
extends: general
output: runs/default
start_from: runs/general/model
seed: 2
data:
  min_captions: 3
  limit: 6500
  mix:
    flickr8k: {limit: 1200, weight: 1}
    scenery: {limit: 1500}
    taught: {limit: 4500}
    backdrops: {root: backdrops}
    nocaps: null
    imagenet: null
    vizwiz: null
    rooms: null
    conceptual: null
    coco-text: null
    table: null
stages:
  - name: cross-entropy
    min_captions: 8  # which leaves only these sets
    weights: {coco-extra: 1, scenery: 1, taught: 1, drawn: 1, backdrops: 2}
    batch_size: 64
    rate: 2e-4
    warmup: 0.1
    weight_decay: 0
    label_smoothing: 0
    average: 0
  - name: reward
    weights: {backdrops: 0.6}
    rate: 2e-4
    likelihood: 0.02
    pull: 0.2
