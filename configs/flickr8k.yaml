# Flickr8k with its official splits, sized for a CPU.
extends: cross-entropy
output: runs/flickr8k
vocabulary: {embeddings: sentence-transformers/all-MiniLM-L6-v2}
encoder: {stages: 2}
decoder: {width: 256}
validation: {every: 0.5}
stages:
  - name: cross-entropy
    epochs: 6
    rate: 2e-3
  - name: leave-one-out
    objective: policy-gradient
    epochs: 8
    batch_size: 24
    rate: 2.5e-4
    schedule: cosine
    warmup: 0.05
    average: 0.98
    epsilon: 1e-4
    temperature: 0.5
    reward: {cider: 1, bleu-4: 1}
