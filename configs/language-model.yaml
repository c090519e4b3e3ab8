# The decoder with no source, from any caption file or plain text.
output: runs/language-model
source: none
decoder: {width: 256, dropout: 0.1}
stages:
  - name: cross-entropy
    epochs: 2
    batch_size: 48
    rate: 4e-3
    schedule: cosine
    warmup: 0.03
    weight_decay: 0.1
    clip: 1
    select_by: loss
