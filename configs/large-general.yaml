# The second part of `large`: the model of `teacher` goes on as in `general`, on the teacher's share of the data.
extends: general
output: runs/large-general
start_from: runs/teacher/model
data:
  mix:
    nocaps: {limit: 10000, weight: 1}
    coco-text: {limit: 3000, weight: 1}
stages:
  - name: reward
    reward: {cider: 1, clip: 8, grounding: 0.15}
    standardise: false
    weights: {scenery: 1.5}
    limit: 24000
    epochs: 1
    temperature: 0.6
    likelihood: 0.02
    word_loss: 0.1
    pull: 0
