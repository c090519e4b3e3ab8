# The first part of `large`. Its model captions the pictures that have no captions, for `default` and `large` to learn from.
extends: base
output: runs/teacher
further_encoders: [{name: google/siglip-base-patch16-224}]
data:  # SigLIP is slow, so it reads only the photos with several captions, and less of the text
  min_captions: 2
  mix:
    nocaps: {limit: 10000, weight: 1}
    coco-text: {limit: 3000, weight: 1}
