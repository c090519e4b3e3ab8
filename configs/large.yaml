# The bundled `large`: the model of `large-general` goes on as in `default`.
extends: default
output: runs/large
start_from: runs/large-general/model
data: {limit: 12000}  # one epoch of all photos with five captions is better than two of half
stages:
  - {name: reward, epochs: 1, pull: 0.3}
