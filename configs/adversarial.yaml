# The reward is a discriminator that learns beside the policy (Dai et al. 2017).
# To put it beside CIDEr: 'stages.adversarial.reward={discriminator: 1, cider: 1}'
extends: cross-entropy
output: runs/adversarial
stages:
  - name: adversarial
    objective: policy-gradient
    epochs: 6
    rate: 1e-4
    epsilon: 1e-4
    reward: discriminator
    likelihood: 0.1  # without it, the policy fools the young discriminator by repeating a word, and never recovers
