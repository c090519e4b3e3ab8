# The bundled `default`. After the stage `matching` it is the bundled `cross-entropy`.
output: runs/default
save_half: true
data:
  int8: 0.9
  mix:
    flickr8k: {root: flickr8k, weight: 0.7}
vocabulary: {min_count: 7, embeddings: sentence-transformers/all-MiniLM-L6-v2}
encoder: {stages: 2}
decoder: {dropout: 0.2, feature_dropout: 0.15, readout: true, word_in_query: true}
guidance: {support: 0.5, restraint: 0.5, repetition: 2, articles: 4, matcher: 0.3, naming: 3, gender: 0.7}
stages:
  - name: cross-entropy
    epochs: 5
    batch_size: 48
    rate: 2e-3
    schedule: cosine
    warmup: 0.04
    weight_decay: 0.1
    label_smoothing: 0.1
    word_loss: 0.5
    average: 0.995
    select_by: last
  - name: matching
    objective: matching
    epochs: 5
    schedule: cosine
    warmup: 0.05
    weight_decay: 0.1
    not_photos: 15
  - name: reward
    objective: policy-gradient
    reward: {cider: 1, matcher: 2.5, grounding: 0.2}
    min_captions: 3  # one reference makes a noisy reward
    epochs: 3
    batch_size: 24
    rate: 2.5e-4
    schedule: cosine
    warmup: 0.02
    temperature: 0.6
    epsilon: 1e-4
    likelihood: 0.02
    word_loss: 0.1
    average: 0.99
    select_by: last
  - name: fuller-reward  # `grounding` has made the captions right but terse, so this goes easy on it
    objective: policy-gradient
    reward: {cider: 1, matcher: 1.5, grounding: 0.05}
    min_captions: 3
    epochs: 1
    batch_size: 24
    rate: 2e-4
    schedule: cosine
    warmup: 0.04
    temperature: 0.6
    epsilon: 1e-4
    word_loss: 0.1
    average: 0.99
    select_by: last
