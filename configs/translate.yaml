# A translator, from train.en beside train.de, or from a table. translation.to=de,fr picks languages.
output: runs/translate
source: text
save_half: true
verbatim: true
data: {views: 2}
vocabulary: {kind: wordpieces, size: 6000}
decoder: {width: 256, dropout: 0.15, readout: true, word_in_query: true}
validation: {limit: 600}
stages:
  - name: cross-entropy
    epochs: 8
    batch_size: 96
    by_length: 100
    rate: 4e-3
    schedule: cosine
    warmup: 0.03
    weight_decay: 0.1
    clip: 1
    label_smoothing: 0.1
    select_by: Bleu_4
  - name: reward
    objective: policy-gradient
    epochs: 1
    limit: 8000
    batch_size: 48
    by_length: 100
    rate: 2e-4
    warmup: 0.1
    schedule: cosine
    reward: bleu-4
    samples: 4
    temperature: 0.7
    likelihood: 0.005
    select_by: Bleu_4
