# `default` with a second encoder, which about doubles the time that a photo takes.
extends: default
output: runs/large
further_encoders: [{name: facebook/dinov2-small, image_size: 196}]
