# The bundled translator, taught your own pairs. Its wordpieces stay, and spell your new words.
output: runs/translate-more
source: text
start_from: translator
data: {views: 2}
stages:
  - name: cross-entropy
    epochs: 5
    rate: 5e-4
    schedule: cosine
    warmup: 0.05
    clip: 1
    label_smoothing: 0.1
    select_by: Bleu_4
