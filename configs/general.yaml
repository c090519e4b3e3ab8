# The second part of `default`: the model of `base` goes on, with the teacher's captions too. Its first stage gives `cross-entropy`.
extends: base
output: runs/general
start_from: runs/base/model
add_words: false
vocabulary: null
encoder: null
decoder: null
retrieval: null
data:
  min_captions: 2  # the others are mostly of people
  mix:
    nocaps: {weight: 0.4}
    coco-text: {weight: 0.2}
    taught: {root: taught/all.jsonl, images: wide/uncaptioned, weight: 1.5}
guidance: {support: 0.75, restraint: 0.3, absence: 1.5, articles: 8, matcher: 2.5, gender: 0.8, even_score: 5.5, judge_power: 3}
seed: 1
stages:
  - {name: cross-entropy, epochs: 1, rate: 1e-3}
  - name: reward
    objective: policy-gradient
    reward: {cider: 1, clip: 4, grounding: 0.15}
    standardise: true  # one reference makes a reward that varies far more
    min_captions: 3
    weights: {scenery: 1, taught: 0.3, drawn: 1}  # or it would forget them
    epochs: 2
    batch_size: 24
    rate: 2.5e-4
    schedule: cosine
    warmup: 0.02
    temperature: 0.7
    epsilon: 1e-4
    likelihood: 0.01
    word_loss: 0.2
    average: 0.99
    pull: 0.3
    select_by: last
