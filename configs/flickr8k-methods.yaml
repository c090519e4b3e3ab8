# Every method from one cross-entropy model, with the same number of updates. scripts/methods_table.py scores them.
extends: flickr8k
output: runs/flickr8k-methods
stages:
  - &method
    name: leave-one-out
    objective: policy-gradient
    temperature: 0.5
    reward: cider
    <<: &updates
      start_from: cross-entropy
      epochs: 3
      batch_size: 24
      rate: 2.5e-4
      schedule: cosine
      warmup: 0.05
      average: 0.98
      epsilon: 1e-4
  - {<<: *method, name: greedy, baseline: greedy}
  - {<<: *method, name: mixer, baseline: learned, mixer: {prefix: 9, delta: 3, every: 0.5}}
  - {<<: *method, name: reinforce, baseline: none}
  - {<<: *method, name: leave-one-out-bleu, reward: bleu-4}
  - {<<: *updates, name: more-cross-entropy, weight_decay: 0.15, label_smoothing: 0.1, word_loss: 0.5}
  - {name: matching, objective: matching, start_from: cross-entropy, schedule: cosine, warmup: 0.05, weight_decay: 0.1}
  - {<<: *method, name: cider-and-matcher, start_from: matching, reward: {cider: 1, matcher: 1}}
  - {<<: *method, name: adversarial, start_from: matching, reward: discriminator, likelihood: 0.1}
  - {<<: *method, name: cider-and-adversarial, start_from: matching, reward: {cider: 1, discriminator: 1}}
